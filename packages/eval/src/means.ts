// A model's own scores, averaged over a stream of batches.
import { type Batch, randomFor, type Ranks, type Share, toPull, UserError } from '@millrace/core';
import { ALONE } from '@millrace/core/internal';
import type { Model } from '@millrace/models';
import { keepPace } from '@millrace/tensor/internal';
import * as tf from '@tensorflow/tfjs';
import type { Observable } from 'rxjs';
import { emptyTally, joinTallies, meansOf, readInto, type Tally, type Unread } from './tally.js';

export type Metrics = Readonly<Record<string, number>>;

export function sliceFor<B extends Batch>(model: Model<B>, batch: B, share: Share): B {
  if (share.size === 1) return batch;
  if (model.slice) return model.slice(batch, share);
  throw new UserError(
    `${model.name} has no slice method, so ranks cannot share its batches. Add one, or use one process.`,
  );
}

const BATCHES_PER_READ = 64;

/**
 * The means of a model's scores over all the batches' samples. Aborting `signal` stops it early. With `ranks`, each
 * scores its slice of the same batches, and all get the means.
 */
export async function meanScores<B extends Batch>(
  model: Model<B>,
  batches: Observable<B>,
  signal?: AbortSignal,
  ranks: Ranks = ALONE,
): Promise<Metrics> {
  const [tally, unread]: [Tally, Unread[]] = [emptyTally(), []];
  let seen = 0;
  const context = { training: false, random: () => randomFor('validation', seen) };
  try {
    for await (const batch of toPull(batches, signal)) {
      const own = sliceFor(model, batch, ranks);
      if (own.samples > 0)
        unread.push({ scores: tf.tidy(() => model.score(own, context)), samples: own.samples });
      seen += batch.samples;
      await (unread.length < BATCHES_PER_READ ? keepPace() : readInto(tally, unread.splice(0)));
    }
  } finally {
    await readInto(tally, unread);
  }
  return meansOf(joinTallies(await ranks.all(tally)));
}
