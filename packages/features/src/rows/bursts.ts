import type { Batch } from '@millrace/core';

const MOST = { batches: 16, samples: 2 ** 14 };

/**
 * Makes small batches several at a time. A step pushes their code and tables out of the caches, so one made alone
 * costs twice as much. Bursts start short, for a consumer that wants only a few.
 */
export async function* inBursts<B extends Batch>(batches: AsyncIterable<B> | Iterable<B>): AsyncGenerator<B> {
  const burst: B[] = [];
  let length = 1;
  try {
    for await (const batch of batches) {
      if (burst.push(batch) < length && burst.length * batch.samples < MOST.samples) continue;
      yield* burst.splice(0);
      length = Math.min(MOST.batches, length + 1);
    }
  } catch (error) {
    yield* burst;
    throw error;
  }
  yield* burst;
}
