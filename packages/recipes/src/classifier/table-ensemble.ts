// Whether a table's network has trees beside it, and where they come from.
import { type Encoding, inputShapeOf, toPull, UserError } from '@millrace/core';
import { offsetsFor } from '@millrace/eval/internal';
import { labelledBatches } from '@millrace/features';
import type { Classifier, Weights } from '@millrace/models';
import { ensembleIn, fitEnsemble, type Fitted } from '@millrace/models/internal';
import type { Sources } from '../recipe.js';
import type { ClassifierSettings } from './settings.js';

const ROUNDS = 1000;
/** Each round grows a tree for each class. */
const MOST_CLASSES = 100;
const BATCH_VALUES = 2 ** 20;

/** Those of the weights, or else new ones, grown on the training split. */
export async function ensembleFor(
  { model: { boosting_rounds }, seed }: ClassifierSettings,
  encoding: Encoding,
  { weights, log, signal, ...sources }: Sources,
): Promise<Fitted | undefined> {
  if (encoding.kind !== 'table') {
    if (boosting_rounds) throw new UserError('model.boosting_rounds is for a table, and these are images.');
    return undefined;
  }
  if (weights) {
    const kept = ensembleIn(weights.state.metadata ?? {}, encoding, weights.path);
    if (boosting_rounds === undefined || boosting_rounds === (kept?.rounds ?? 0)) return kept;
    const has = kept ? `trees that were grown with ${kept.rounds}` : 'no trees';
    throw new UserError(
      `model.boosting_rounds cannot be ${boosting_rounds}, since ${weights.path} has ${has}. Train a new run from nothing.`,
    );
  }
  const rounds = boosting_rounds ?? (encoding.classes.length <= MOST_CLASSES ? ROUNDS : 0);
  if (rounds === 0) return undefined;
  const shards = await sources.shards();
  const batchSize = Math.min(1024, Math.ceil(BATCH_VALUES / inputShapeOf(encoding)[0]));
  const batches = toPull(labelledBatches(shards, 'train', { batchSize, seed, encoding }), signal);
  const progress = log.progress?.('trees');
  // When boosting will stop is not known.
  const onRound = (round: number): void => progress?.update(round, Infinity, () => `round ${round}`);
  try {
    return await fitEnsemble(encoding, batches, shards.split('train').rows, {
      rounds,
      seed,
      signal,
      onRound,
    });
  } finally {
    progress?.clear();
  }
}

/** Puts `model.threshold`, if it is set, in the place of the one that validation chose. */
export function applyThreshold(network: Classifier, threshold: number | undefined): void {
  if (threshold === undefined) return;
  if (network.ensemble && network.encoding.classes.length === 2) {
    network.ensemble.fixedOffsets = offsetsFor(threshold, network.encoding.counts);
    return;
  }
  network.dispose();
  throw new UserError('model.threshold is for a table of two classes, and a model that has trees.');
}

/** Exported weights have no settings beside them, so `model.threshold` goes into their offsets. */
export function withThreshold(weights: Weights, { ensemble }: Classifier): Weights {
  const values = ensemble?.fixedOffsets;
  return values ? new Map(weights).set('offsets', { shape: [values.length], values }) : weights;
}
