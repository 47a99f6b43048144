// Finds out which rows some weights have trained on.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { openShards, type ShardSet, type ShardSplit, UserError } from '@millrace/core';
import { sum, unlessThrown } from '@millrace/core/internal';
import { trainedOn, type TrainedRows } from '@millrace/features/internal';
import { TRAINED_ROWS_FILE } from '@millrace/train/internal';
import type { Recipe } from '../recipe.js';
import type { Log } from '../log.js';
import { dataOfRun, trainingChecksums } from '../training/data-place.js';
import { notesOf, type Recorded } from '../training/earlier-run.js';
import type { OpenWeights } from '../weights/open.js';
import { readCompanion, readTrainedRows } from './rows-file.js';

/** The checkpoint's training data, if the set has exactly that: as shards in any split, or as its training rows. */
function trainingDataIn(
  shards: ShardSet,
  checkpoint: Recorded,
): Pick<ShardSplit, 'rows' | 'rowGroups' | 'checksums'> | undefined {
  const [checksums, { files }] = [trainingChecksums(checkpoint), shards.manifest];
  const [train, { sketch }] = [shards.split('train'), checkpoint.record.data.train];
  if (sketch?.rows === train.sketch.rows && sketch.sum === train.sketch.sum) return train;
  const all = [...shards.split('all').rowGroups];
  const groupsOf = new Map(
    files.map(({ content, row_groups }) => [content, all.splice(0, row_groups.length)]),
  );
  if (checksums.length === 0 || !checksums.every((checksum) => groupsOf.has(checksum))) return undefined;
  const rowGroups = checksums.flatMap((checksum) => groupsOf.get(checksum) ?? []);
  return { checksums, rowGroups, rows: sum(rowGroups.map(({ rows }) => rows)) };
}

async function ownShards(checkpoint: Recorded): Promise<ShardSet | undefined> {
  const folder = await dataOfRun(checkpoint);
  return folder === undefined ? undefined : unlessThrown(UserError, openShards(folder));
}

/**
 * `undefined` if that cannot be known. A checkpoint of the first release or of a library's run names only its
 * shards, which are looked for in `shards` and in the run's own set.
 */
export async function trainedRowsOf(
  { path, state, checkpoint: opened, partOf }: OpenWeights,
  recipe: Recipe,
  log: Log,
  shards?: ShardSet,
  signal?: AbortSignal,
): Promise<TrainedRows | undefined> {
  const checkpoint = opened ?? partOf;
  if (!checkpoint) return readCompanion(path, log);
  const stored = await readTrainedRows(checkpoint.path, log);
  if (stored) return stored;
  const set = shards && trainingDataIn(shards, checkpoint) ? shards : await ownShards(checkpoint);
  const rows = set && trainingDataIn(set, checkpoint);
  if (!set || !rows) return undefined;
  const keying = (await recipe.keying?.(state.metadata ?? {}, path)) ?? {};
  // A file that is lost or damaged may have had more: the rows of the weights that the run started from.
  const { init, original_weights } = notesOf(checkpoint);
  const hadFile = init !== undefined || existsSync(join(checkpoint.path, TRAINED_ROWS_FILE));
  if (!hadFile)
    log.info(
      `${path} names only its own data. If it started from other weights, their training rows are not known.`,
    );
  const complete = !hadFile || (init?.length === 0 && !original_weights);
  return { ...(await trainedOn(set, rows, keying, signal)), complete };
}
