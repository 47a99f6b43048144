import { fromPull, randomFor } from '@millrace/core';
import type { Llama } from '@millrace/models';
import { KeyValueCache } from '@millrace/models/internal';
import { valuesOf } from '@millrace/tensor/internal';
import type { Observable } from 'rxjs';
import { completeSampling, drawToken, type Sampling } from './sampling.js';

export interface GenerateOptions extends Sampling {
  readonly seed?: number;
  /** Draw only ids below this, for a model that is larger than its tokenizer. */
  readonly vocabulary?: number;
}

/** A prompt is read this many tokens at a time, so that only the cache grows with its length. */
const PIECE_TOKENS = 256;

/**
 * The tokens that follow a prompt, without end: limit them with `take` or `takeWhile`. When the model's context is
 * full, it goes on from the later half.
 */
export function generateTokens(
  model: Llama,
  prompt: readonly number[],
  options: GenerateOptions = {},
): Observable<number> {
  const [{ seed = 0, vocabulary }, sampling] = [options, completeSampling(options)];
  const context = model.config.max_seq_len;
  if (prompt.length === 0) throw new RangeError('A prompt needs at least one token.');
  return fromPull(async function* () {
    const [cache, random, earlier] = [new KeyValueCache(), randomFor(seed, 'generate'), new Set(prompt)];
    let tokens = prompt.slice(-context);
    try {
      for (;;) {
        const unseen = Int32Array.from(tokens.slice(cache.tokens, cache.tokens + PIECE_TOKENS));
        const logits = await valuesOf(() => model.nextLogits(unseen, cache));
        if (cache.tokens < tokens.length) continue;
        const next = drawToken(logits.subarray(0, vocabulary), earlier, sampling, random.float());
        yield next;
        earlier.add(next);
        if (tokens.push(next) <= context) continue;
        tokens = tokens.slice(-Math.ceil(context / 2));
        cache.dispose();
      }
    } finally {
      cache.dispose();
    }
  });
}
