// Describes and checks what is stored. It needs no recipe, so it serves outside kinds and models as they are.
import { existsSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import { openShards, UserError } from '@millrace/core';
import { JOURNAL_FOLDER, MANIFEST_FILE, SPLITS, sum } from '@millrace/core/internal';
import type { Log } from './log.js';

async function describeShards(folder: string): Promise<object> {
  const shards = await openShards(folder);
  await shards.verify();
  const { kind, version, rows, skipped, files, inputs, settings } = shards.manifest;
  const samples = Object.fromEntries(SPLITS.map((split) => [split, shards.split(split).samples]));
  return {
    type: 'shards',
    kind,
    version,
    rows,
    samples,
    skipped,
    files: files.length,
    bytes: sum(files.map(({ bytes }) => bytes)),
    inputs,
    settings,
  };
}

async function describeWeights(path: string, log?: Log): Promise<object> {
  // Loaded only here: a shard set needs no TensorFlow.js.
  const [{ notesOf }, { openStored }, { findRecipe, storedName }, { listCheckpoints }, { valuesOf }] =
    await Promise.all([
      import('./training/earlier-run.js'),
      import('./weights/open.js'),
      import('./weights/load.js'),
      import('@millrace/train/internal'),
      import('@millrace/models/internal'),
    ]);
  const opened = await openStored(path, { last: true, quiet: true, log });
  const { state, checkpoint } = opened;
  const network = {
    model: checkpoint?.record.model ?? (await findRecipe(opened))?.name ?? storedName(opened) ?? 'unknown',
    steps: state.step,
    // Reading an array checks it.
    parameters: sum([...state.weights.values()].map((array) => valuesOf(array).length)),
    optimizer_state: state.optimizer.tensors.size > 0,
  };
  const tensors = Object.fromEntries([...state.weights].map(([name, { shape }]) => [name, shape]));
  if (!checkpoint) return { type: 'weights', ...network, tensors };
  const { saved_at, progress, settings } = checkpoint.record;
  const about = { ...network, epochs: progress.cursor.epoch, saved_at, data: notesOf(checkpoint).data };
  const checkpoints = (await listCheckpoints(path)).map((listed) => basename(listed.path));
  if (checkpoints.length === 0) return { type: 'checkpoint', ...about, settings, tensors };
  return { type: 'run', ...about, checkpoints, best: progress.best, settings };
}

/** `path` is a shard set, a run, a checkpoint or a weights file. */
export async function inspect(path: string, { log }: { readonly log?: Log } = {}): Promise<object> {
  const has = (...names: string[]): boolean => names.some((name) => existsSync(join(path, name)));
  const isShards = has(MANIFEST_FILE, JOURNAL_FOLDER);
  if (
    statSync(path).isDirectory() &&
    !isShards &&
    !has('run.json', 'checkpoints', 'checkpoint.json', 'config.json')
  ) {
    throw new UserError(`${path} is not a shard set, a run or a checkpoint.`);
  }
  return isShards ? describeShards(path) : describeWeights(path, log);
}
