import { existsSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import { openShards, UserError } from '@millrace/core';
import { flatten, JOURNAL_FOLDER, MANIFEST_FILE, SPLITS, sum } from '@millrace/core/internal';
import { printEither, table } from '../terminal.js';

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

async function describeWeights(path: string): Promise<object> {
  // Loaded only here: a shard set needs no TensorFlow.js.
  const [{ notesOf }, { openWeights }, { findModel }, { listCheckpoints }] = await Promise.all([
    import('../training/earlier-run.js'),
    import('../weights/open.js'),
    import('../weights/network.js'),
    import('@millrace/train/internal'),
  ]);
  const opened = await openWeights(path, { last: true, quiet: true });
  const { state, checkpoint } = opened;
  const network = {
    model: checkpoint?.record.model ?? (await findModel(opened))?.name ?? 'unknown',
    steps: state.step,
    parameters: sum([...state.weights.values()].map(({ values }) => values.length)),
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

export async function run(path: string, flags: { json?: boolean }): Promise<void> {
  const has = (...names: string[]): boolean => names.some((name) => existsSync(join(path, name)));
  const isShards = has(MANIFEST_FILE, JOURNAL_FOLDER);
  if (
    statSync(path).isDirectory() &&
    !isShards &&
    !has('run.json', 'checkpoints', 'checkpoint.json', 'config.json')
  ) {
    throw new UserError(`${path} is not a shard set, a run or a checkpoint.`);
  }
  const description = await (isShards ? describeShards(path) : describeWeights(path));
  const shown = (value: unknown): string => (typeof value === 'string' ? value : JSON.stringify(value));
  printEither(flags, description, () =>
    table(
      [...flatten(description)].map(([key, value]) => [key, shown(value)]),
      2,
    ),
  );
}
