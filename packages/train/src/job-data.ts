// What the trainer makes of a job's data: its identity, its validation, and its batches read one ahead.
import { type Batch, type Cursor, type Dataset, type Share, toPull, UserError } from '@millrace/core';
import { ALONE, identityOfSources, START } from '@millrace/core/internal';
import { meanScores, type Model } from '@millrace/models';
import { sliceFor } from '@millrace/models/internal';
import { mergeMap, take } from 'rxjs';
import type { TrainingData, TrainJob, Validator } from './job.js';
import { type Identities, identitySchema } from './run/checkpoint.js';
import type { TrainerSettings } from './settings.js';

export function identitiesOf<B extends Batch>(
  { data, validate, validationIdentity }: TrainJob<B>,
  { seed }: TrainerSettings,
): Identities {
  return identitySchema.parse({
    train: data.identity ?? identityOfSources(() => data.batches(START, { seed, epochs: Infinity })),
    val: validationIdentity ?? (typeof validate === 'object' ? validate.identity : undefined),
  });
}

/** One rank's rows of each batch, in `train.pieces` slices. */
export function piecesOf<B extends Batch>(
  { model, data }: { model: Model<B>; data: Pick<Dataset<B>, 'slice'> },
  batches: readonly B[],
  { train: { pieces = 1 } }: TrainerSettings,
  { rank, size }: Share = ALONE,
): readonly B[] {
  if (pieces * size === 1) return batches;
  const shares = Array.from({ length: pieces }, (_, i) => ({ rank: rank * pieces + i, size: size * pieces }));
  return batches.flatMap((batch) => shares.map((share) => sliceFor(model, data, batch, share)));
}

export function validatorOf<B extends Batch>(
  { model, validate }: Pick<TrainJob<B>, 'model' | 'validate'>,
  settings: TrainerSettings,
): Validator | undefined {
  if (typeof validate !== 'object') return validate;
  if (validate.batchesPerEpoch === 0) throw new UserError('There is no validation data.');
  return (most = Infinity, signal, ranks) => {
    // A fixed seed gives the same rows every time, from all over the split.
    const batches = validate.batches(START, { seed: 0 }).pipe(
      take(most),
      mergeMap((batch) => piecesOf({ model, data: validate }, [batch], settings)),
    );
    return meanScores(model, { ...validate, batches: () => batches }, signal, ranks);
  };
}

/** Each update's batches, which never span two epochs. Aborting `signal` ends them. */
export async function* updatesOf<B extends Batch>(
  data: TrainingData<B>,
  from: Cursor,
  { seed, train }: TrainerSettings,
  signal: AbortSignal,
): AsyncGenerator<B[], void> {
  const group: B[] = [];
  for await (const batch of toPull(data.batches(from, { seed, epochs: Infinity }), signal)) {
    if (!(batch.samples >= 0 && batch.next)) {
      throw new UserError(
        'A training batch must have "samples", the number of terms that its loss is the mean of, and "next", the cursor that follows it.',
      );
    }
    if (group.push(batch) === train.accumulate || batch.next.position === 0) yield group.splice(0);
  }
}
