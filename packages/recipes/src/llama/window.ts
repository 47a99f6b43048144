// How many tokens a Llama is trained and scored on at a time. The context, which exports state, may be longer.
import { UserError } from '@millrace/core';
import type { Sources } from '../recipe.js';
import type { LlamaSettings } from './settings.js';

/** A published model's context can be 100,000 tokens: more than memory, or a validation split, holds. */
const [LONGEST_WHOLE_CONTEXT, USUAL_WINDOW] = [1024, 512];

export function windowFor({ data, model }: LlamaSettings, context: number, sources: Sources): number {
  if (data.window !== undefined) {
    if (data.window <= context) return data.window;
    throw new UserError(
      `data.window cannot be ${data.window}: the model's context is ${context} tokens. Lower it, or raise model.max_seq_len.`,
    );
  }
  const isStated = model.max_seq_len !== undefined;
  const run = sources.weights?.checkpoint?.record.settings;
  if (run && !(isStated && sources.purpose === 'train'))
    return Math.min(context, Number(run.data.window ?? context));
  return isStated || context <= LONGEST_WHOLE_CONTEXT ? context : USUAL_WINDOW;
}
