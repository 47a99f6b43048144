import { markInUse, openShards, type Split } from '@millrace/core';
import { findTrained } from '@millrace/features/internal';
import { trainedRowsOf } from './held-out/history.js';
import {
  describeHeldOut,
  NothingUnseen,
  nothingUnseen,
  type Scored,
  withoutFound,
} from './held-out/unseen.js';
import { SILENT } from './log.js';
import type { Recipe } from './recipe.js';
import { folderFor, loadModel, type LoadOptions, weightsFor } from './weights/load.js';

export interface EvaluateOptions extends LoadOptions {
  readonly split?: Split | 'all';
}

/** Scores weights beside the baseline. A score of `val` or `test` leaves out the rows that they have trained on. */
export async function evaluate(recipe: Recipe, options: EvaluateOptions): Promise<Scored> {
  const { split = 'val', log = SILENT } = options;
  const weights = await weightsFor(recipe, options);
  const folder = await folderFor(weights, options.data);
  const mark = await markInUse(folder);
  let model;
  try {
    const shards = await openShards(folder, recipe.kinds);
    model = await loadModel(recipe, { config: false, ...options, weights }, { use: 'evaluate', shards });
    const { network, settings } = model;
    if (split === 'train' || split === 'all')
      return await recipe.evaluate(network, shards, split, { settings, log });
    const trained = await trainedRowsOf(weights, recipe, log, shards);
    const window = recipe.windowOf?.(network);
    const unseen = withoutFound(
      shards,
      split,
      trained && (await findTrained(trained, shards, split, { window })),
    );
    if (unseen.isEmpty)
      throw new NothingUnseen(`${nothingUnseen(shards, split, weights.path)} Give --data with other rows.`);
    const evaluation = await recipe.evaluate(network, unseen.shards, split, { settings, log });
    describeHeldOut(unseen.heldOut, shards, split, weights.path, log);
    return { ...evaluation, held_out: unseen.heldOut };
  } finally {
    model?.dispose();
    mark.release();
  }
}
