// A classifier's metrics, beside those of always naming the commonest class of its training rows.
import {
  type Encoding,
  type LabelledBatch,
  randomFor,
  type ShardSet,
  type Split,
  toPull,
  UserError,
} from '@millrace/core';
import { labelledBatches } from '@millrace/features';
import type { Classifier, ClassNetwork, WithLabels } from '@millrace/models';
import { valuesOf } from '@millrace/tensor/internal';
import type { Observable } from 'rxjs';
import { thresholdOf } from './decision.js';
import { type ClassEvaluation, ClassScorecard } from './scorecard.js';

const BATCH_ROWS = 128;

/** For any network and batches. Labels of -100 are left out. `offsets` are added to the logits to choose a class. */
export async function evaluateClasses<B extends WithLabels>(
  network: Pick<ClassNetwork<B>, 'logits'>,
  batches: Observable<B>,
  { classes, counts }: Pick<Encoding, 'classes' | 'counts'>,
  { signal, offsets }: { readonly signal?: AbortSignal; readonly offsets?: Float32Array } = {},
): Promise<ClassEvaluation> {
  const card = new ClassScorecard({ classes, counts }, offsets);
  const context = { training: false, random: () => randomFor('evaluation') };
  for await (const batch of toPull(batches, signal)) {
    const all = await valuesOf(() => network.logits(batch, context));
    if (all.length !== batch.labels.length * classes.length)
      throw new RangeError(`The network must give ${classes.length} logits for each label.`);
    card.add(all, batch.labels);
  }
  signal?.throwIfAborted();
  return card.evaluation();
}

export async function evaluateClassifier(
  model: Classifier,
  shards: ShardSet,
  split: Split | 'all' = 'val',
  { signal }: { readonly signal?: AbortSignal } = {},
): Promise<ClassEvaluation> {
  const { encoding } = model;
  const batches = labelledBatches(shards, split, { batchSize: BATCH_ROWS, encoding });
  const offsets = await model.ensemble?.offsetsInUse();
  const evaluation = await evaluateClasses<LabelledBatch>(model, batches, encoding, { signal, offsets });
  if (evaluation.metrics.labels === 0)
    throw new UserError(
      `${shards.folder} has no labelled rows in the split ${split}. Choose another with --split.`,
    );
  if (offsets?.length !== 2 || offsets[0] === offsets[1]) return evaluation;
  return {
    ...evaluation,
    metrics: { ...evaluation.metrics, threshold: thresholdOf(offsets, encoding.counts) },
  };
}
