// A classifier's metrics, beside those of always naming the commonest class of its training rows.
import {
  type Encoding,
  IGNORED_LABEL,
  type LabelledBatch,
  randomFor,
  type ShardSet,
  type Split,
  toPull,
  UserError,
} from '@millrace/core';
import { sum } from '@millrace/core/internal';
import { labelledBatches } from '@millrace/features';
import type { Classifier, ClassNetwork, WithLabels } from '@millrace/models';
import { valuesOf } from '@millrace/tensor/internal';
import type { Observable } from 'rxjs';
import { firstLargest } from '../largest.js';
import type { Evaluation } from '../report/report.js';
import { type ClassMetrics, Confusion } from './confusion.js';
import { summarise } from './predict.js';

const BATCH_ROWS = 128;

export interface ClassEvaluation extends Evaluation {
  readonly metrics: ClassMetrics & { readonly baseline: Readonly<ClassMetrics> & Record<string, unknown> };
}

/** For any network and batches. Labels of -100 are left out. */
export async function evaluateClasses<B extends WithLabels>(
  network: Pick<ClassNetwork<B>, 'logits'>,
  batches: Observable<B>,
  { classes, counts }: Pick<Encoding, 'classes' | 'counts'>,
  { signal }: { readonly signal?: AbortSignal } = {},
): Promise<ClassEvaluation> {
  const [own, baseline] = [new Confusion(classes), new Confusion(classes)];
  const commonest = firstLargest(counts);
  // One more of each keeps the loss finite for a class that training lacked.
  const total = sum(counts) + classes.length;
  const baselineLosses = counts.map((count) => Math.log(total / (count + 1)));
  const context = { training: false, random: () => randomFor('evaluation') };
  for await (const batch of toPull(batches, signal)) {
    const all = await valuesOf(() => network.logits(batch, context));
    if (all.length !== batch.labels.length * classes.length)
      throw new RangeError(`The network must give ${classes.length} logits for each label.`);
    batch.labels.forEach((label, row) => {
      if (label === IGNORED_LABEL) return;
      const logits = all.subarray(row * classes.length, (row + 1) * classes.length);
      const { label: predicted, logSum } = summarise(logits);
      own.add(label, predicted, logSum - logits[label]);
      baseline.add(label, commonest, baselineLosses[label]);
    });
  }
  signal?.throwIfAborted();
  return { metrics: { ...own.metrics(), baseline: { ...baseline.metrics() } }, charts: [own.chart()] };
}

export async function evaluateClassifier(
  model: Classifier,
  shards: ShardSet,
  split: Split | 'all' = 'val',
  { signal }: { readonly signal?: AbortSignal } = {},
): Promise<ClassEvaluation> {
  const { encoding } = model;
  const batches = labelledBatches(shards, split, { batchSize: BATCH_ROWS, encoding });
  const evaluation = await evaluateClasses<LabelledBatch>(model, batches, encoding, { signal });
  if (evaluation.metrics.labels === 0)
    throw new UserError(
      `${shards.folder} has no labelled rows in the split ${split}. Choose another with --split.`,
    );
  return evaluation;
}
