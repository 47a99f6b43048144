import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { beforeAll, expect, test } from 'vitest';
import { entriesOf, json, logOf, refusal, run, set, simulatedShards } from '../support/command.js';
import { scratch } from '../support/scratch.js';

const folder = scratch();
const out = join(folder, 'run');
let logs, data, trained;
beforeAll(async () => {
  ({ logs, data } = await simulatedShards(folder, 600));
  trained = await json(['train', 'grp', '--data', data, '--out', out, '--steps', 60]);
});

test('train reports what eval measures, and warns when it is behind the baseline', async () => {
  expect(trained).toMatchObject({ steps: 60, device: 'cpu', kernels: 'native', ended: 'finished' });
  expect(trained.per_second).toBeGreaterThan(0);
  expect(trained.stderr).toContain('worse than the baseline');
  expect(await json(['eval', out])).toEqual(trained.val);
  expect(await json(['eval', trained.weights, '--data', data])).toEqual(trained.val);
  const { samples } = await json(['inspect', data]);
  expect((await json(['eval', out, '--split', 'all', '--best'])).rounds).toBe(samples.train + samples.val);
});

test('the seeded loss curve is the committed one', () => {
  const curve = JSON.parse(readFileSync(new URL('fixtures/grp-losses.json', import.meta.url), 'utf8'));
  expect(logOf(out).map(({ loss }) => loss)).toEqual(curve.map((loss) => expect.closeTo(loss, 3)));
});

test('exported weights are the same model, and start a new run of their own size', async () => {
  const small = await json([
    'train',
    'grp',
    '--data',
    data,
    '--out',
    scratch(),
    '--steps',
    3,
    ...set({ 'model.hidden_size': 8 }),
  ]);
  for (const format of ['pth', 'safetensors']) {
    const file = join(scratch(), 'new', `grp.${format}`);
    await json(['export', small.weights, '--format', format, '--out', file]);
    expect(
      (await json(['train', 'grp', '--data', data, '--out', scratch(), '--steps', 0, '--init', file])).val,
    ).toEqual(small.val);
  }
});

test('a run remembers its data and settings, and reports a change', async () => {
  const own = scratch();
  await json([
    'train',
    'grp',
    '--data',
    data,
    '--out',
    own,
    '--steps',
    2,
    ...set({ 'model.hidden_size': 8, 'optimizer.lr': '1e-2' }),
  ]);
  const { steps, stderr } = await json([
    'train',
    'grp',
    '--out',
    own,
    ...set({ 'train.epochs': 1, 'optimizer.lr': 0.02 }),
  ]);
  expect([steps, stderr]).toEqual([11, expect.stringContaining('optimizer.lr changed from 0.01 to 0.02')]);
  expect(await json(['inspect', own])).toMatchObject({
    type: 'run',
    steps: 11,
    epochs: 1,
    settings: { model: { hidden_size: 8 } },
  });
  expect(await refusal(['train', 'grp', '--out', own, ...set({ 'model.hidden_size': 9 })])).toContain(
    'model.hidden_size changed from 8 to 9',
  );
});

test('predict takes finished and unfinished games', async () => {
  const finished = join(logs, entriesOf(logs)[0]);
  const text = gunzipSync(readFileSync(finished)).toString();
  const unfinished = join(scratch(), 'live.json');
  writeFileSync(unfinished, text.slice(0, text.lastIndexOf('start_kyoku')));
  const { games, pts } = await json([
    'predict',
    out,
    finished,
    unfinished,
    ...set({ 'reward.pts': '[90, 45, 0, -135]' }),
  ]);
  const [whole, soFar] = games;
  expect([pts, whole.finished, soFar.finished]).toEqual([[90, 45, 0, -135], true, false]);
  expect([soFar.rank_probabilities, soFar.rewards]).toEqual([
    whole.rank_probabilities.slice(0, -1),
    whole.rewards.slice(0, -2),
  ]);
  const { stdout } = await run(['predict', out, finished]);
  expect(stdout).toContain(`${(100 * whole.rank_probabilities[0][0][0]).toFixed(1)}%`);
});

test("the report has GRP's plots, also for a run that kept no evaluation", async () => {
  const page = join(scratch(), 'report.html');
  rmSync(join(out, 'evaluation.json'));
  await json(['report', out, '--out', page]);
  for (const text of [
    'Loss by round',
    'Calibration',
    'One game: seat 3',
    trained.val.baseline.loss.toFixed(4),
  ]) {
    expect(readFileSync(page, 'utf8')).toContain(text);
  }
});

test('mistakes exit 2 with the way out', async () => {
  const train = ['train', 'grp', '--data', data, '--out', scratch()];
  const lone = scratch();
  await json(['convert', 'games', join(logs, entriesOf(logs)[0]), '--out', lone]);
  for (const [args, message] of [
    [[...train, '--set', 'train.bach_size=3'], 'Did you mean train.batch_size?'],
    [[...train, '--steps', 'many'], 'whole number'],
    [[...train, '--device', 'cuda:63'], '--device cpu'],
    [[...train, '--config', 'nowhere.toml'], 'nowhere.toml: there is no such file'],
    [[...train, '--steps', 20, ...set({ 'optimizer.lr': 1e30 })], 'diverged'],
    [['train', 'gpr'], 'Choose from: grp'],
    [['train', 'grp', '--data', logs, '--out', scratch()], 'millrace convert'],
    [['train', 'grp', '--data', lone, '--out', scratch()], 'no validation data'],
    [['convert', 'games', join(logs, '*.xml'), '--out', scratch()], 'matches no files'],
    [['convert', 'games', '--out', data], 'would replace the data'],
    [['eval', out, '--split', 'test'], 'no test data'],
    [['predict', out, join(data, 'manifest.json')], 'cannot be used (unrelated)'],
    [['export', out, '--format', 'gguf', '--out', 'x'], 'pth or onnx or safetensors'],
    [['export', trained.weights, '--format', 'pth', '--out', trained.weights], 'would replace an input'],
  ]) {
    expect(await refusal(args)).toContain(message);
  }
});
