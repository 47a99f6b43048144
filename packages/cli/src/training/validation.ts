import type { Batch } from '@millrace/core';
import { meanScores } from '@millrace/eval';
import type { Model } from '@millrace/models';
import type { TrainJob } from '@millrace/train';
import { type Observable, take } from 'rxjs';

/** Periodic validation by the model's own scores. A fixed seed gives the same rows every time, from all over the split. */
export function validationOn<B extends Batch>(
  model: Model<B>,
  batchesFor: (seed: number) => Observable<B>,
): TrainJob['validate'] {
  const batches = batchesFor(0);
  return (most = Infinity, signal, ranks) => meanScores(model, batches.pipe(take(most)), signal, ranks);
}
