// How many tokens a Llama is trained and scored on at a time. The context, which exports state, may be longer.
import { type ShardSet, UserError } from '@millrace/core';
import { Conversations, tokensAbout, windowOfConversation } from '@millrace/core/internal';
import { tokenWindows } from '@millrace/features';
import type { Sources } from '../recipe.js';
import type { LlamaSettings } from './settings.js';

/** A published model's context can be 100,000 tokens: more than memory, or a validation split, holds. */
const [LONGEST_WHOLE_CONTEXT, USUAL_WINDOW] = [1024, 512];
const [SHORTEST_WINDOW, WINDOW_STEP] = [16, 64];
/** A conversation of more than twice the length that this share of them have is not worth the memory of its window. */
const MOST_CONVERSATIONS = 0.99;

/** `undefined` for text. */
export async function conversationWindow(shards: ShardSet): Promise<number | undefined> {
  if (!tokensAbout(shards).conversations) return undefined;
  const windows = Int32Array.from(await Conversations.of(shards, 'all'), windowOfConversation).sort();
  const most = Math.max(
    LONGEST_WHOLE_CONTEXT,
    2 * windows[Math.floor(MOST_CONVERSATIONS * (windows.length - 1))],
  );
  return WINDOW_STEP * Math.ceil((windows.findLast((window) => window <= most) ?? 1) / WINDOW_STEP);
}

/** The longest of `window` and its halves that a little text has in both splits. */
function heldBy(shards: ShardSet, window: number): number {
  for (let length = window; length >= SHORTEST_WINDOW; length = Math.floor(length / 2))
    if (tokenWindows(shards, 'train', length).rows > 0 && tokenWindows(shards, 'val', length).rows > 0)
      return length;
  return window;
}

export async function windowFor(
  { data, model }: LlamaSettings,
  context: number,
  sources: Sources,
): Promise<number> {
  if (data.window !== undefined) {
    if (data.window <= context) return data.window;
    throw new UserError(
      `data.window cannot be ${data.window}: the model's context is ${context} tokens. Lower it, or raise model.max_seq_len.`,
    );
  }
  const { weights, purpose } = sources;
  const [isStated, run] = [model.max_seq_len !== undefined, weights?.checkpoint?.record.settings];
  const usual = isStated || context <= LONGEST_WHOLE_CONTEXT ? context : USUAL_WINDOW;
  const own = run ? Math.min(context, Number(run.data.window ?? context)) : usual;
  if (purpose !== 'train') return own;
  if (isStated || !weights) return context;
  const shards = await sources.shards();
  return Math.min(context, (await conversationWindow(shards)) ?? heldBy(shards, own));
}
