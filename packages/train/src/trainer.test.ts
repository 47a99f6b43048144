import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratch } from '#support/scratch.js';
import { useDevice } from '@millrace/tensor';
import * as tf from '@tensorflow/tfjs';
import { concat, lastValueFrom, map, take, throwError } from 'rxjs';
import { beforeAll, describe, expect, test } from 'vitest';
import { latestCheckpoint } from './run/run-folder.js';
import { runToy, toyData, toyModel } from './testing/toy.js';
import { train } from './trainer.js';

beforeAll(() => useDevice());

const logOf = (out) => readFileSync(join(out, 'metrics.jsonl'), 'utf8');
const savedIn = (out) => readdirSync(join(out, 'checkpoints')).sort();
const stepsSaved = (out) => savedIn(out).map((name) => parseInt(name.slice('step-'.length)));
const scripted = (losses) => {
  const left = [...losses];
  return async () => ({ loss: left.shift() });
};

test('a model from outside learns, with a flat tensor count and none left behind', async () => {
  const before = tf.memory().numTensors;
  const counts = new Set();
  const count = ({ type }) => void (type === 'step' && counts.add(tf.memory().numTensors));
  const settings = { train: { steps: 150, accumulate: 2, clip_norm: 5 }, optimizer: { lr: 0.1 } };
  const { ofType, end } = await runToy(scratch(), settings, { stopWhen: count });
  expect(ofType('validation').at(-1).val.loss).toBeLessThan(0.01);
  expect([end.reason, counts.size, tf.memory().numTensors]).toEqual(['finished', 1, before]);
});

test.each([
  {
    train: { epochs: 3, accumulate: 2, log_every: 2, val_every: 4 },
    schedule: { name: 'cosine', warmup_steps: 2 },
    optimizer: { lr: 0.1, amsgrad: true },
  },
  {
    train: { steps: 4, val_every: 2, clip_norm: 1 },
    optimizer: { name: 'muon', lr: 0.1, average: 0.5, groups: [{ match: '*', muon: true }] },
  },
  {
    train: {
      steps: 40,
      log_every: 2,
      val_every: 3,
      checkpoint_every: 4,
      early_stopping: 2,
      min_delta: 0.2,
      monitor: 'train.loss',
    },
    schedule: { name: 'plateau', patience: 0, factor: 0.5, threshold: 0.7 },
    optimizer: { name: 'sgd', lr: 0.1, momentum: 0.5, dampening: 0.1 },
  },
])('interrupted at any step or validation, a run ends as an unbroken one does (%#)', async (settings) => {
  const whole = scratch();
  const unbroken = await runToy(whole, settings);
  const { progress } = (await latestCheckpoint(whole)).checkpoint.record;
  for (const { type, step } of [
    ...unbroken.ofType('start'),
    ...unbroken.ofType('step'),
    ...unbroken.ofType('validation'),
  ]) {
    const out = scratch();
    await runToy(out, settings, { stopWhen: (event) => event.type === type && event.step === step });
    const { weights, end } = await runToy(out, settings);
    expect([weights, end.reason, logOf(out)], `${type} ${step}`).toEqual([
      unbroken.weights,
      unbroken.end.reason,
      logOf(whole),
    ]);
    expect((await latestCheckpoint(out)).checkpoint.record.progress).toEqual(progress);
  }
});

test('averaged weights are validated, saved and left in the model, and do not change the steps', async () => {
  const [model, path, out] = [toyModel(), [], scratch()];
  const [train, optimizer] = [{ steps: 8, val_every: 3 }, { lr: 0.1 }];
  const stopWhen = ({ type }) =>
    void (type === 'step' && path.push([...model.parameters.get('weight').dataSync()]));
  const plain = await runToy(scratch(), { train, optimizer }, { model, stopWhen });
  const [averaging, validated] = [toyModel(), []];
  const validate = async () => (
    validated.push(averaging.parameters.get('weight').dataSync().slice()),
    { loss: 1 }
  );
  const averaged = await runToy(
    out,
    { train, optimizer: { ...optimizer, average: 1 } },
    { model: averaging, validate },
  );
  expect(averaged.ofType('step')).toEqual(plain.ofType('step'));

  // A share of 1 is the plain mean.
  const meanTo = (steps) =>
    [0, 1].map((i) =>
      expect.closeTo(path.slice(0, steps).reduce((sum, weight) => sum + weight[i], 0) / steps, 6),
    );
  expect(validated.map((weight) => [...weight])).toEqual([3, 6, 8].map(meanTo));
  const { weights } = (await latestCheckpoint(out)).checkpoint;
  for (const kept of [weights, averaged.weights]) expect([...kept.get('weight').values]).toEqual(meanTo(8));
  await expect(runToy(out, { train: { steps: 9 }, optimizer })).rejects.toThrow('optimizer.average changed');
});

test('accumulating uneven batches equals one large batch', async () => {
  const run = (size, accumulate) =>
    runToy(
      scratch(),
      { train: { epochs: 4, accumulate }, optimizer: { name: 'sgd', lr: 0.3 } },
      { data: toyData(size), model: toyModel({ noise: 0 }) },
    );
  const [pieces, whole] = [await run(5, 3), await run(15, 1)];
  expect(pieces.ofType('step').map(({ loss }) => loss)).toEqual(
    whole.ofType('step').map(({ loss }) => expect.closeTo(loss, 5)),
  );
  expect(pieces.end.step).toBe(8);
});

test('the last two and the best k are kept, and patience ends a run for good', async () => {
  const out = scratch();
  const settings = { train: { val_every: 1, keep_best: 2, early_stopping: 5 } };
  const { end } = await runToy(out, settings, { validate: scripted([5, 2, 4, 1, 2, 3, 3, 3, 3, 0]) });
  expect([end.reason, stepsSaved(out)]).toEqual(['stopped-early', [2, 4, 8, 9]]);
  expect((await runToy(out, settings)).ofType('step')).toEqual([]);
});

test('a metric to maximise ranks the other way', async () => {
  const out = scratch();
  const values = [0.1, 0.9, 0.5, 0.2, 0.3];
  await runToy(
    out,
    { train: { steps: 5, val_every: 1, keep_best: 1, monitor: 'val.auroc' } },
    { validate: async () => ({ auroc: values.shift() }) },
  );
  expect(stepsSaved(out)).toEqual([2, 4, 5]);
});

describe('resuming', () => {
  const settings = { model: { outputs: 1 }, train: { steps: 7, val_every: 3 } };
  const started = async () => {
    const out = scratch();
    return { out, first: await runToy(out, settings) };
  };

  test('a new rate and more steps are taken, and reported', async () => {
    const { out } = await started();
    const { said, ofType } = await runToy(out, {
      ...settings,
      train: { steps: 9, val_every: 3 },
      optimizer: { lr: 0.5 },
    });
    expect(said).toBe('train.steps changed from 7 to 9.\noptimizer.lr changed from 0.001 to 0.5.');
    expect(ofType('step')).toMatchObject([
      { step: 8, lr: 0.5 },
      { step: 9, lr: 0.5 },
    ]);
  });

  test.each([
    ['seed changed from 0 to 1', { seed: 1 }, () => ({})],
    ['optimizer.name changed', { optimizer: { name: 'sgd' } }, () => ({})],
    ['optimizer.amsgrad changed', { optimizer: { amsgrad: true } }, () => ({})],
    [
      'model.outputs changed from 1 to 2',
      { model: { outputs: 2 } },
      () => ({ model: toyModel({ outputs: 2 }) }),
    ],
    ['its weight is [1, 2], not [2, 2]', {}, () => ({ model: toyModel({ outputs: 2 }) })],
    ['a run of toy, not of other', {}, () => ({ model: { ...toyModel(), name: 'other' } })],
    ['training data was replaced', {}, () => ({ data: toyData(5, { train: ['b'], val: ['v'] }) })],
    ['validation data was replaced', {}, () => ({ data: toyData(5, { train: ['a'], val: ['w'] }) })],
  ])('is refused, with nothing lost, when %s', async (cause, change, job) => {
    const { out } = await started();
    const before = [savedIn(out), logOf(out)];
    await expect(runToy(out, { ...settings, ...change }, job())).rejects.toThrow(cause);
    expect([savedIn(out), logOf(out)]).toEqual(before);
  });

  test('added data starts a new epoch with the same weights and optimiser', async () => {
    const { out } = await started();
    const before = (await latestCheckpoint(out)).checkpoint;
    const grown = toyData(5, { train: ['a', 'b'], val: ['v', 'w'] });
    const cursors = [];
    const data = { ...grown, batches: (from) => (cursors.push(from), grown.batches(from)) };
    const { said, weights } = await runToy(
      out,
      { ...settings, train: { steps: 30, val_every: 3 }, optimizer: { lr: 0 } },
      { data },
    );
    expect(said).toContain('Training data was added');
    expect([cursors, weights]).toEqual([[{ epoch: 2, position: 0 }], before.weights]);
    expect((await latestCheckpoint(out)).checkpoint.optimizer.updates).toEqual({ weight: 30, bias: 30 });
    expect(stepsSaved(out).slice(0, 3)).toEqual([3, 6, 7]);
  });

  test.each(['weights.safetensors', 'optimizer.safetensors', 'checkpoint.json'])(
    'falls back when the newest %s is damaged',
    async (file) => {
      const { out, first } = await started();
      const [path, log] = [join(out, 'checkpoints', 'step-00000007', file), logOf(out)];
      const bytes = readFileSync(path);
      writeFileSync(
        path,
        file.endsWith('json')
          ? String(bytes).replace('"position": 10', '"position": 15')
          : bytes.with(-2, ~bytes.at(-2)),
      );
      const { ofType, weights } = await runToy(out, settings);
      expect(ofType('warning')[0].message).toContain(`${path} is damaged`);
      expect([ofType('start')[0].step, weights, logOf(out)]).toEqual([6, first.weights, log]);
    },
  );

  test('never starts over by itself, and leaves a newer format alone', async () => {
    const { out } = await started();
    const record = join(out, 'checkpoints', 'step-00000007', 'checkpoint.json');
    writeFileSync(record, readFileSync(record, 'utf8').replace('"version": 1', '"version": 2'));
    await expect(runToy(out, settings)).rejects.toThrow('needs a newer Millrace');
    for (const name of savedIn(out)) rmSync(join(out, 'checkpoints', name, 'checkpoint.json'));
    await expect(runToy(out, settings)).rejects.toThrow('has no whole checkpoint');
  });
});

describe('trouble', () => {
  const withBatches = (change) => ({ ...toyData(), batches: (from) => change(toyData().batches(from)) });

  test('a loss that is not finite stops the run, and the last checkpoint resumes', async () => {
    const [out, settings] = [scratch(), { train: { steps: 9, val_every: 9, checkpoint_every: 2 } }];
    const data = withBatches(map((batch, index) => (index === 4 ? { ...batch, inputs: [[NaN, 1]] } : batch)));
    await expect(runToy(out, settings, { data })).rejects.toThrow(
      'diverged at step 5: the loss is NaN. The checkpoint of step 4 is intact',
    );
    expect((await runToy(out, settings)).weights).toEqual((await runToy(scratch(), settings)).weights);
  });

  test('weights that are not finite are never saved', async () => {
    const out = scratch();
    const settings = { train: { val_every: 9, checkpoint_every: 1 }, optimizer: { name: 'sgd', lr: 1e39 } };
    await expect(runToy(out, settings)).rejects.toThrow('no longer finite');
    expect(existsSync(join(out, 'checkpoints'))).toBe(false);
  });

  test('when the data or the validation fails, the work so far is saved', async () => {
    const [first, second] = [scratch(), scratch()];
    const data = withBatches((batches) =>
      concat(
        batches.pipe(take(3)),
        throwError(() => new Error('bad shard')),
      ),
    );
    await expect(runToy(first, {}, { data })).rejects.toThrow('bad shard');
    await expect(
      runToy(second, { train: { val_every: 4 } }, { validate: () => Promise.reject(new Error('bad shard')) }),
    ).rejects.toThrow('bad shard');
    expect([stepsSaved(first), stepsSaved(second)]).toEqual([[3], [4]]);
  });

  test('unsubscribing releases the folder and the tensors', async () => {
    const [out, model] = [scratch(), toyModel()];
    const before = tf.memory().numTensors;
    await lastValueFrom(train({ model, data: toyData(), out }).pipe(take(5)));
    await expect.poll(() => [readdirSync(join(out, '.lock')), tf.memory().numTensors]).toEqual([[], before]);
  });

  test("another tool's folder and impossible settings are refused", async () => {
    const out = scratch();
    mkdirSync(join(out, 'checkpoints'));
    await expect(runToy(out, {})).rejects.toThrow('was not written by Millrace');
    await expect(runToy(scratch(), { schedule: { name: 'cosine' } })).rejects.toThrow('needs a length');
    await expect(runToy(scratch(), { optimizer: { betas: [0.9, 1] } })).rejects.toThrow(
      'optimizer.betas.1 cannot be 1',
    );
    await expect(runToy(scratch(), { train: { steps: 1, monitor: 'val.los' } })).rejects.toThrow(
      'the val metrics are loss',
    );
  });
});
