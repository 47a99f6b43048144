// A table's validation, which also sets the ensemble's blend and offsets, so that each checkpoint has its own.
import { type Dataset, IGNORED_LABEL, type LabelledBatch, toPull } from '@millrace/core';
import { START } from '@millrace/core/internal';
import type { Classifier, Metrics } from '@millrace/models';
import type { Ensemble } from '@millrace/models/internal';
import { overwrite, valuesOf } from '@millrace/tensor/internal';
import { take } from 'rxjs';
import { blendOf, fitBlend } from './blend.js';
import { chooseOffsets } from './decision.js';
import { ClassScorecard } from './scorecard.js';

/** More rows than give this many logits would change no choice. */
const MOST_LOGITS = 2 ** 20;

/** Every rank scores all the rows, since each needs the same choices. */
export function ensembleValidator(
  model: Classifier,
  ensemble: Ensemble,
  data: Dataset<LabelledBatch>,
): (batches: number | undefined, signal: AbortSignal) => Promise<Metrics> {
  const { classes, counts } = model.encoding;
  /** By batch. The trees do not change. */
  const treeLogits: Float32Array[] = [];
  return async (most = Infinity, signal) => {
    const [labels, ofNetwork, ofTrees]: number[][] = [[], [], []];
    let index = 0;
    for await (const batch of toPull(data.batches(START, { seed: 0 }).pipe(take(most)), signal)) {
      const network = await valuesOf(() => model.networkLogits(batch));
      const trees = (treeLogits[index++] ??= ensemble.treeLogits(batch.values, batch.labels.length));
      batch.labels.forEach((label, row) => {
        if (label === IGNORED_LABEL) return;
        labels.push(label);
        for (let i = row * classes.length; i < (row + 1) * classes.length; i++) {
          ofNetwork.push(network[i]);
          ofTrees.push(trees[i]);
        }
      });
      if (ofNetwork.length >= MOST_LOGITS) break;
    }
    if (signal.aborted || labels.length === 0) return {};
    const [known, parts] = [
      Int32Array.from(labels),
      [ofNetwork, ofTrees].map((all) => Float32Array.from(all)),
    ];
    const weights = fitBlend(parts, known);
    const logits = blendOf(parts, weights);
    const offsets = ensemble.fixedOffsets ?? chooseOffsets(logits, known, counts);
    overwrite(ensemble.blend, Float32Array.from(weights));
    overwrite(ensemble.offsets, offsets);
    const card = new ClassScorecard(model.encoding, offsets);
    card.add(logits, known);
    const { loss, accuracy, auroc, average_precision } = card.evaluation().metrics;
    return { loss, accuracy, ...(auroc !== undefined && { auroc, average_precision }) };
  };
}
