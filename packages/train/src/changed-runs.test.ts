import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { folderOf, scratch } from '#support/scratch';
import { describe, expect, test } from 'vitest';
import { latestCheckpoint } from './run/run-folder.js';
import { runToy, toyData } from './testing/toy.js';

const contentsOf = (folder) =>
  readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => [entry.name, readFileSync(join(entry.parentPath, entry.name), 'latin1')]);

describe('a run that has ended', () => {
  const settings = { train: { steps: 4 } };

  test.each([
    ['optimizer.lr changed from 0.001 to 0.1', { optimizer: { lr: 0.1 } }],
    ['train.steps changed from 4 to 2', { train: { steps: 2 } }],
    ['training data was added', {}, { data: toyData(5, { train: ['a', 'b'], val: ['v'] }) }],
  ])('is refused, and left as it is, when %s', async (cause, change, job) => {
    const out = scratch();
    await runToy(out, settings);
    const before = contentsOf(out);
    await expect(runToy(out, { ...settings, ...change }, job)).rejects.toThrow(
      `nothing would come of this: ${cause}. Give another --out for a new run, or more --steps`,
    );
    expect(contentsOf(out)).toEqual(before);
    expect((await runToy(out, settings)).end).toMatchObject({ reason: 'finished', step: 4 });
  });

  test('for lack of progress needs more patience', async () => {
    const [out, job] = [scratch(), { validate: async () => ({ loss: 1 }) }];
    const train = { steps: 50, val_every: 1, early_stopping: 1 };
    await runToy(out, { train }, job);
    await expect(runToy(out, { train, optimizer: { lr: 0.1 } }, job)).rejects.toThrow('train.early_stopping');
    expect((await runToy(out, { train: { ...train, early_stopping: 2 } }, job)).end.step).toBe(3);
  });
});

test.each(['cosine', 'linear'])(
  'a longer %s run warms up to its new schedule, also if stopped',
  async (name) => {
    const lasting = (steps) => ({ train: { steps, val_every: 50 }, schedule: { name, warmup_steps: 4 } });
    const ratesOf = ({ ofType }) => ofType('step').map(({ lr }) => lr);
    const [whole, broken] = [scratch(), scratch()];
    const last = ratesOf(await runToy(whole, lasting(10))).at(-1);
    const extended = await runToy(whole, lasting(40));
    const [rates, planned] = [ratesOf(extended), ratesOf(await runToy(scratch(), lasting(40))).slice(10)];
    expect(extended.said).toContain("to the new schedule's by step 14");
    for (const i of [0, 1, 2, 3]) expect(rates[i]).toBeCloseTo(last + ((planned[i] - last) * i) / 4, 12);
    expect(rates.slice(4)).toEqual(planned.slice(4));

    await runToy(broken, lasting(10));
    await runToy(broken, lasting(40), { stopWhen: ({ type, step }) => type === 'step' && step === 12 });
    expect((await runToy(broken, lasting(40))).weights).toEqual(extended.weights);
  },
);

test('a weight cannot move between Muon and AdamW during a run', async () => {
  const [out, optimizer] = [scratch(), { name: 'muon', groups: [{ match: 'weight', muon: true }] }];
  await runToy(out, { train: { steps: 2 }, optimizer });
  await expect(runToy(out, { train: { steps: 4 }, optimizer: { name: 'muon' } })).rejects.toThrow(
    'weight has moved between Muon and AdamW',
  );
});

test('checkpoints are ranked by validation while the schedule watches the training loss', async () => {
  const [out, losses] = [scratch(), [3, 1, 4, 5, 6, 7]];
  const settings = {
    train: { steps: 30, val_every: 5, monitor: 'train.loss', keep_best: 1 },
    optimizer: { lr: 0.01 },
    schedule: { name: 'plateau', patience: 0 },
  };
  const { end, ofType } = await runToy(out, settings, { validate: async () => ({ loss: losses.shift() }) });
  expect([end.bestStep, ofType('step').at(-1).lr]).toEqual([10, 0.01]);
  expect(readdirSync(join(out, 'checkpoints'))).toEqual(['step-00000010', 'step-00000025', 'step-00000030']);
  expect((await latestCheckpoint(out)).checkpoint.record.progress.best).toEqual([{ step: 10, value: 1 }]);
});

test.each([
  [{ 'run.json': '{"status": "COMPLETED"}', 'metrics.jsonl': '{"acc": 1}\n' }, 'was not written by Millrace'],
  [{ 'evaluation.json': '{}' }, 'evaluation.json was not written by Millrace'],
  [{ 'checkpoints/step-00000100/model.pt': 'x' }, 'checkpoints was not written by Millrace'],
  [{ 'manifest.json': '{}', 'train/part.parquet': 'x' }, 'is a shard set'],
  [{ 'sweep.json': '{}' }, 'is a sweep'],
  [{ 'checkpoint.json': '{}' }, 'is a checkpoint'],
])('no run starts in a folder with %j', async (files, message) => {
  const out = folderOf(files);
  const before = contentsOf(out);
  await expect(runToy(out, { train: { steps: 1 } })).rejects.toThrow(message);
  expect(contentsOf(out)).toEqual(before);
});
