// LoRA's settings, and which adapters a network gets from them, from its weights and from the data.
import { type ShardSet, UserError } from '@millrace/core';
import { COUNTS_ASSET, tokensAbout } from '@millrace/core/internal';
import type { Tokenizer } from '@millrace/ingest';
import type { Llama, Weights } from '@millrace/models';
import {
  checksumOfWeights,
  LORA_TARGETS,
  type LoraConfig,
  loraConfigSchema,
} from '@millrace/models/internal';
import { z } from 'zod';
import { count, counted } from '../numbers.js';
import type { Sources } from '../recipe.js';
import { listOf } from '../settings/schema.js';

const MOST_TOKENS = 256;
const DEFAULT_RANK = 16;

export const loraSchema = z
  .strictObject({
    /** Any other of these settings implies it. */
    enabled: z.boolean(),
    ...loraConfigSchema.pick({ rank: true, alpha: true }).shape,
    targets: listOf(z.enum(LORA_TARGETS), 1, LORA_TARGETS.length),
    tokens: listOf(z.int().min(0), 0, MOST_TOKENS),
  })
  .partial()
  .prefault({});
type LoraSettings = z.output<typeof loraSchema>;

export const usesLora = ({ enabled, ...rest }: LoraSettings): boolean =>
  enabled ?? Object.values(rest).some((value) => value !== undefined);

/**
 * The special tokens of the chat template and the answers. A base that has never chatted has not learnt their rows, which may
 * even be equal, and over a frozen head no adapter could then teach it to end its turn.
 */
async function chatTokens(shards: ShardSet, tokenizer?: Tokenizer): Promise<number[]> {
  if (!tokenizer || !tokensAbout(shards).conversations) return [];
  const counts = new Float64Array(Uint8Array.from((await shards.asset(COUNTS_ASSET)) ?? []).buffer);
  // Only the answers are counted, and the token that opens a turn is in none.
  const isUsed = (id: number): boolean => {
    const name = tokenizer.tokenOf(id);
    return counts[id] > 0 || (name !== undefined && tokenizer.chatTemplate?.includes(name) === true);
  };
  const ids = [...Array(tokenizer.size).keys()].filter(
    (id) => isUsed(id) && tokenizer.byteLengthOf(id) === 0,
  );
  return ids.slice(0, MOST_TOKENS);
}

/** The first setting that is given, and that the adapters do not have. */
function conflictOf(
  given: LoraSettings,
  own: LoraConfig,
  keys: (keyof LoraSettings & keyof LoraConfig)[],
): string | undefined {
  const text = (value: unknown): string => [...new Set([value].flat())].sort().join(', ') || 'empty';
  // Adapters that were taken over also have the tokens of their first run.
  const asked = { ...given, tokens: given.tokens && [...given.tokens, ...own.tokens] };
  const key = keys.find((key) => asked[key] !== undefined && text(asked[key]) !== text(own[key]));
  return key && `lora.${key} is ${text(own[key])}, not ${text(given[key])}`;
}

function requireResumable(given: LoraSettings, { path, adapted }: NonNullable<Sources['weights']>): void {
  const conflict = !adapted
    ? usesLora(given) && 'it began without LoRA'
    : given.enabled === false
      ? 'it began with LoRA'
      : conflictOf(given, adapted.lora, ['rank', 'alpha', 'targets', 'tokens']);
  if (conflict)
    throw new UserError(
      `${path} cannot be resumed: ${conflict}. Undo that, or train into a new folder; --init ${path} starts it from these weights.`,
    );
}

/** `undefined` for a network whose weights are all trained. */
export async function loraFor(
  given: LoraSettings,
  sources: Required<Sources>,
  vocabulary: number,
  tokenizer?: Tokenizer,
): Promise<{ config: LoraConfig; base: Weights } | undefined> {
  const { weights, purpose } = sources;
  const { path, state, adapted } = weights;
  if (purpose === 'resume') requireResumable(given, weights);
  if (purpose !== 'train') return adapted && { config: adapted.lora, base: adapted.base.weights };
  if (!usesLora(given)) return undefined;

  const conflict = adapted && conflictOf(given, adapted.lora, ['rank', 'alpha', 'targets']);
  if (conflict)
    throw new UserError(
      `This run would go on with the adapters of ${path}, whose ${conflict}. For new adapters, export ${path} and give that to --init.`,
    );
  const wanted = given.tokens ?? (await chatTokens(await sources.shards(), tokenizer));
  const beyond = wanted.find((id) => id >= vocabulary);
  if (beyond !== undefined)
    throw new UserError(`lora.tokens has the id ${beyond}, outside the model's vocabulary of ${vocabulary}.`);
  // Earlier tokens keep their places, and so their rows.
  const tokens = [...new Set([...(adapted?.lora.tokens ?? []), ...wanted])];
  if (adapted) return { config: { ...adapted.lora, tokens }, base: adapted.base.weights };
  const { rank = DEFAULT_RANK, alpha = 2 * rank } = given;
  const targets = LORA_TARGETS.filter((target) => given.targets?.includes(target) ?? true);
  return {
    config: { rank, alpha, targets, tokens, base: checksumOfWeights(state.weights) },
    base: state.weights,
  };
}

export function describeLora({ rank, alpha, targets, tokens }: LoraConfig, { parameters }: Llama): string {
  const size = [...parameters.values()].reduce((total, { size }) => total + size, 0);
  const where = targets.length === LORA_TARGETS.length ? "all the layers' matrices" : targets.join(', ');
  const rows = tokens.length > 0 ? `, and the rows of ${counted(tokens.length, 'token')}` : '';
  return `LoRA trains ${count(size)} parameters: rank ${rank} and alpha ${alpha} on ${where}${rows}. The base is held in bf16.`;
}
