// Our files, read by pyarrow, safetensors, PyTorch and TensorBoard themselves.
import { join } from 'node:path';
import { toPull } from '@millrace/core';
import { readGames } from '@millrace/ingest';
import { beforeAll, expect, test } from 'vitest';
import { json, logOf, ROOT, run, set, simulatedShards } from '../support/command.js';
import { mortalProject } from '../support/mortal-project.js';
import { scratch } from '../support/scratch.js';
import { killedAt } from '../support/survives-kills.js';

const python = process.env.MILLRACE_PYTHON;
if (!python) throw new Error('These tests need Python. Run: export MILLRACE_PYTHON=$(tools/setup-python.sh)');

async function readBack(...args) {
  const { status, stdout, stderr } = await run(args, {
    command: [python, join(ROOT, 'tools', 'reference', 'read_back.py')],
  });
  expect(status, stderr).toBe(0);
  return JSON.parse(stdout);
}

const out = scratch();
let logs, data, trained, train;
beforeAll(async () => {
  ({ logs, data } = await simulatedShards(join(scratch(), '牌譜'), 80));
  // One batch is the whole training split, so that PyTorch can take the very same step.
  const settings = {
    'train.batch_size': 9999,
    'optimizer.lr': 0.003,
    'train.val_every': 5,
    'train.checkpoint_every': 5,
  };
  train = (steps) => [
    'train',
    'grp',
    '--data',
    data,
    '--out',
    out,
    '--steps',
    steps,
    '--preset',
    'mortal',
    ...set(settings),
  ];
  expect((await run(train(20), killedAt('line:13'))).signal).toBe('SIGKILL');
  trained = await json(train(20));
});

test('pyarrow reads the shards', async () => {
  const expected = new Map();
  for await (const { source, rounds, finalScores, rankByPlayer } of toPull(readGames([logs]))) {
    expected.set(source, { source, rounds, final_scores: finalScores, rank_by_player: rankByPlayer });
  }
  const splits = [await readBack('shards', join(data, 'train')), await readBack('shards', join(data, 'val'))];
  expect(new Map(splits.flatMap(({ rows }) => rows.map((row) => [row.source, row])))).toEqual(expected);
  expect(splits[0].compression).toBe('ZSTD');
});

test('safetensors reads the weights, and they give our loss in PyTorch', async () => {
  const loss = expect.closeTo(trained.val.loss, 5);
  expect(await readBack('safetensors', trained.weights, join(data, 'val'))).toEqual({
    missing: ['perms', 'perms_t'],
    unexpected: [],
    loss,
  });
});

test('TensorBoard reads each step once across a kill, and ranks the run by real metrics', async () => {
  const { scalars, hparams } = await readBack('tensorboard', join(out, 'tensorboard'));
  const series = (value) =>
    logOf(out).flatMap((line) => (value(line) === undefined ? [] : [[line.step, Math.fround(value(line))]]));
  expect(scalars).toEqual({
    '. lr': series((line) => line.lr),
    '. train/loss': series((line) => line.loss),
    '. train/accuracy': series((line) => line.accuracy),
    '. val/loss': series((line) => line.val?.loss),
    '. val/accuracy': series((line) => line.val?.accuracy),
  });
  expect(hparams).toMatchObject([
    { hparams: { 'optimizer.lr': 0.003, 'optimizer.name': 'adamw', 'data.shuffle_seats': false, seed: 0 } },
  ]);
  expect(hparams[0].metricValues).toContainEqual(
    expect.objectContaining({ name: { tag: 'val/loss' }, value: expect.closeTo(trained.val.loss, 5) }),
  );
});

test("TensorBoard finds Mortal's series, and hparams while the run is going", async () => {
  const { cwd } = await mortalProject();
  // Equal batches, so that the mean over rounds is the mean of the batches' means.
  await run(
    [
      'train',
      'grp',
      '--config',
      'config.toml',
      '--device',
      'cpu',
      ...set({ 'train.log_every': 1, 'train.batch_size': 9999 }),
    ],
    killedAt('line:10', { cwd }),
  );
  const { scalars, hparams } = await readBack('tensorboard', join(cwd, 'tb'));
  expect(Object.keys(scalars).sort()).toEqual([
    '. lr',
    'acc_train acc',
    'acc_val acc',
    'loss_train loss',
    'loss_val loss',
  ]);
  const losses = logOf(join(cwd, 'models', 'grp-run')).map(({ loss }) => loss);
  const meanFrom = (step) => expect.closeTo(losses.slice(step, step + 4).reduce((a, b) => a + b) / 4, 5);
  expect(scalars['loss_train loss']).toEqual([
    [4, meanFrom(0)],
    [8, meanFrom(4)],
  ]);
  const lastValidation = expect.closeTo(scalars['loss_val loss'].at(-1)[1], 6);
  expect(hparams[0].metricValues).toMatchObject([{ name: { tag: 'loss' }, value: lastValidation }]);
});

test('PyTorch resumes from our .pth, and its next step is ours', async () => {
  const file = join(scratch(), 'grp.pth');
  await json(['export', out, '--last', '--format', 'pth', '--out', file]);
  await json(train(22));
  const [loss, lossAfterStep] = logOf(out)
    .slice(20)
    .map((line) => expect.closeTo(line.loss, 5));
  expect(await readBack('pth', file, join(data, 'train'))).toEqual({
    types: ['torch.float64', 'torch.int64'],
    buffers_agree: true,
    steps: 20,
    timestamp: 'float',
    loss,
    loss_after_step: lossAfterStep,
  });
});
