// What a run will have trained on, and which validation rows that leaves. Rank 0 works it out for all.
import { kindOf, type Ranks, type ShardSet, UserError } from '@millrace/core';
import { findTrained, rowsLost, trainedOn, type TrainedRows, withPast } from '@millrace/features/internal';
import type { TrainedRowsRecord } from '@millrace/train/internal';
import type { Recipe, Network } from '../recipe.js';
import type { Log } from '../log.js';
import type { RunPlan } from '../training/plan.js';
import { trainedRowsOf } from './history.js';
import { readCompanion, writeTrainedRows } from './rows-file.js';
import { describeHeldOut, nothingUnseen, type Unseen, withoutFound } from './unseen.js';

/** Reading this many takes long enough to be worth a word. */
const MANY_ROWS = 5e6;

export interface RunRows {
  readonly record: TrainedRowsRecord;
  /** Missing if no validation row is left. */
  readonly unseen?: Unseen;
  /** Says what is left out. With nothing left, it refuses a new run, and lets one that resumes go on. */
  announce(): void;
}

async function gather(
  recipe: Recipe,
  network: Network,
  shards: ShardSet,
  { out, init, resumed, original }: RunPlan,
  signal: AbortSignal,
  log: Log,
): Promise<{ trained: TrainedRows; lost?: number }> {
  const weights = resumed ?? init;
  const past = weights ? [await trainedRowsOf(weights, recipe, log, shards, signal)] : [];
  const own = resumed && past[0];
  if (original?.weights && (await original.takesOver?.(out, resumed !== undefined)))
    past.push(await readCompanion(original.weights, log));
  const train = shards.split('train');
  const keying = past.find(Boolean)?.keying ?? (await recipe.keying?.(network.metadata ?? {}, out)) ?? {};
  const same = past.find((rows) => rows?.shards.join() === train.checksums.join());
  if (!same && train.rows > MANY_ROWS)
    log.info('Reading the training data once, to keep it out of held-out scores.');
  const now = same ?? (await trainedOn(shards, train, keying, signal));
  // These kinds are converted a part at a time, so that added rows move no others.
  const { kind } = shards.manifest;
  const lost =
    own && (kind === 'games' || kind === 'pairs' || kindOf(shards)) ? rowsLost(own, now) : undefined;
  // Only the keys of games cover all of a row. Of the others, a changed label is left to the sketches.
  return { trained: withPast(now, past), lost: lost === 0 && kind !== 'games' ? undefined : lost };
}

export async function rowsOfRun(
  recipe: Recipe,
  network: Network,
  shards: ShardSet,
  plan: RunPlan,
  ranks: Ranks,
  signal: AbortSignal,
  log: Log,
): Promise<RunRows> {
  let gathered = ranks.rank === 0 ? await gather(recipe, network, shards, plan, signal, log) : undefined;
  const options = { window: recipe.windowOf?.(network), signal };
  const [found] = await ranks.all(gathered && (await findTrained(gathered.trained, shards, 'val', options)));
  const unseen = withoutFound(shards, 'val', found);
  const weights = plan.init ? `${plan.out} or ${plan.init.path}` : plan.out;
  function announce(): void {
    if (!unseen.isEmpty) describeHeldOut(unseen.heldOut, shards, 'val', weights, log);
    else if (!plan.resumed)
      throw new UserError(
        `${nothingUnseen(shards, 'val', weights)} Convert the data again, with other rows under --val.`,
      );
    else log.warn(`${nothingUnseen(shards, 'val', weights)} It is not validated.`);
  }
  const record: TrainedRowsRecord = {
    lost: gathered?.lost,
    leftOut: unseen.heldOut.left_out,
    async write(path) {
      if (gathered) await writeTrainedRows(path, gathered.trained);
      // The keys are not needed in memory while the run lasts.
      gathered = undefined;
    },
  };
  return { record, announce, unseen: unseen.isEmpty ? undefined : unseen };
}
