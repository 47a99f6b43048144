// A model's own scores, averaged over a stream of batches.
import {
  type Batch,
  type Dataset,
  type Random,
  randomFor,
  type Ranks,
  type Share,
  toPull,
  UserError,
} from '@millrace/core';
import { ALONE, withSeededRandom } from '@millrace/core/internal';
import { keepPace } from '@millrace/tensor/internal';
import * as tf from '@tensorflow/tfjs';
import { isObservable, type Observable } from 'rxjs';
import type { Model } from './model.js';
import {
  emptyMeans,
  type Metrics,
  joinMeans,
  meansOf,
  readInto,
  type RunningMeans,
  type PendingScores,
} from './running-means.js';
import { scoresOf } from './scores.js';

export function sliceFor<B extends Batch>(
  model: Model<B>,
  data: Pick<Dataset<B>, 'slice'>,
  batch: B,
  share: Share,
): B {
  if (share.size === 1) return batch;
  if (model.slice) return model.slice(batch, share);
  if (data.slice) return data.slice(batch, share);
  throw new UserError(
    `${model.name} has no slice method, so its batches cannot be divided among ranks or into train.pieces. Add one, or give it a dataset.`,
  );
}

const BATCHES_PER_READ = 64;

/**
 * The means of a model's scores over all the batches' samples. Aborting `signal` stops it early. With `ranks`, each
 * scores its slice of the same batches, and all get the means.
 */
export async function meanScores<B extends Batch>(
  model: Model<B>,
  data: Dataset<B> | Observable<B>,
  signal?: AbortSignal,
  ranks: Ranks = ALONE,
): Promise<Metrics> {
  const [means, pending]: [RunningMeans, PendingScores[]] = [emptyMeans(), []];
  const [dataset, batches] = isObservable(data) ? [{}, data] : [data, data.batches()];
  let seen = 0;
  const context = { training: false, random: () => randomFor('validation', seen) };
  const mathRandom = (): Random => randomFor('validation', seen, 'Math.random', ranks.rank);
  try {
    for await (const batch of toPull(batches, signal)) {
      const own = sliceFor(model, dataset, batch, ranks);
      if (own.samples > 0)
        pending.push({
          scores: tf.tidy(() => withSeededRandom(mathRandom, () => scoresOf(model, own, context))),
          samples: own.samples,
        });
      seen += batch.samples;
      await (pending.length < BATCHES_PER_READ ? keepPace() : readInto(means, pending.splice(0)));
    }
  } finally {
    await readInto(means, pending);
  }
  return meansOf(joinMeans(await ranks.all(means)));
}
