import { fromPull, randomFor } from '@millrace/core';
import type { Llama } from '@millrace/models';
import { KeyValueCache } from '@millrace/models/internal';
import { valuesOf } from '@millrace/tensor/internal';
import type { Observable } from 'rxjs';
import { firstLargest } from '../largest.js';

export interface GenerateOptions {
  /** 0 always takes the likeliest token. 1 unless given. */
  readonly temperature?: number;
  /** Draw only among the likeliest tokens that together pass this probability. 0.9 unless given. */
  readonly topP?: number;
  readonly seed?: number;
  /** Draw only ids below this, for a model that is larger than its tokenizer. */
  readonly vocabulary?: number;
}

/** `coin` is uniform in [0, 1). */
export function drawToken(logits: Float32Array, temperature: number, topP: number, coin: number): number {
  const likeliest = firstLargest(logits);
  if (temperature === 0) return likeliest;
  const weights = logits.map((logit) => Math.exp((logit - logits[likeliest]) / temperature));
  const total = weights.reduce((sum, weight) => sum + weight, 0);
  // The tokens under this weight cannot add up to 1 - topP, so they need no sorting.
  const least = (total * (1 - topP)) / weights.length;
  const candidates = [...weights.keys()].filter((id) => weights[id] >= least || id === likeliest);
  candidates.sort((a, b) => weights[b] - weights[a]);
  let [kept, mass] = [0, 0];
  while (kept < candidates.length && mass <= topP * total) mass += weights[candidates[kept++]];
  let left = coin * mass;
  return candidates.slice(0, kept).find((id) => (left -= weights[id]) < 0) ?? likeliest;
}

/**
 * The tokens that follow a prompt, without end: limit them with `take` or `takeWhile`. When the model's context is
 * full, it goes on from the later half.
 */
export function generateTokens(
  model: Llama,
  prompt: readonly number[],
  options: GenerateOptions = {},
): Observable<number> {
  const { temperature = 1, topP = 0.9, seed = 0, vocabulary } = options;
  const context = model.config.max_seq_len;
  if (prompt.length === 0) throw new RangeError('A prompt needs at least one token.');
  return fromPull(async function* () {
    const [cache, random] = [new KeyValueCache(), randomFor(seed, 'generate')];
    let tokens = prompt.slice(-context);
    try {
      for (;;) {
        const unseen = Int32Array.from(tokens.slice(cache.tokens));
        const logits = await valuesOf(() => model.nextLogits(unseen, cache));
        const next = drawToken(logits.subarray(0, vocabulary), temperature, topP, random.float());
        yield next;
        if (tokens.push(next) <= context) continue;
        tokens = tokens.slice(-Math.ceil(context / 2));
        cache.dispose();
      }
    } finally {
      cache.dispose();
    }
  });
}
