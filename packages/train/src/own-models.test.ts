// Networks in plain TensorFlow.js on the trainer.
import { defineDataset, fromPull } from '@millrace/core';
import { fromLayers, meanScores, weightsOf } from '@millrace/models';
import { useDevice } from '@millrace/tensor';
import * as tf from '@tensorflow/tfjs';
import { lastValueFrom, of, toArray } from 'rxjs';
import { afterEach, beforeAll, expect, test, vi } from 'vitest';
import { scratch } from '#support/scratch';
import { train } from './trainer.js';

beforeAll(() => useDevice());
afterEach(() => vi.restoreAllMocks());

const dataOf = (batch = { samples: 4 }) => ({
  batchesPerEpoch: 1000,
  batches: (from) =>
    fromPull(function* () {
      for (let { position } = from; ;) yield { ...batch, next: { epoch: 0, position: ++position } };
    }),
});

const run = (model, loop, { out = scratch(), seed = 0, data = dataOf() } = {}) =>
  lastValueFrom(train({ model, data, out, settings: { seed, train: loop } }).pipe(toArray()));

function layered({ seed = 0 } = {}) {
  const network = () =>
    tf.sequential({
      layers: [
        tf.layers.dense({ units: 6, inputShape: [3], trainable: false }),
        tf.layers.dense({ units: 5 }),
        tf.layers.batchNormalization(),
        tf.layers.dropout({ rate: 0.5 }),
        tf.layers.dropout({ rate: 0.2, seed: 7 }),
        tf.layers.gaussianNoise({ stddev: 0.1 }),
        tf.layers.dense({ units: 1 }),
      ],
    });
  const score = (_, forward) => ({
    loss: forward(tf.randomNormal([4, 3]))
      .square()
      .mean(),
  });
  return fromLayers(network, { name: 'layered', seed, score });
}

test('dropout, random tensors, batch norm and a frozen layer resume to the same bits', async () => {
  const loop = { clip_norm: 1, accumulate: 2 };
  const [whole, first, second, other, out] = [layered(), layered(), layered(), layered(), scratch()];
  const start = weightsOf(whole.parameters);
  expect(weightsOf(layered({ seed: 1 }).parameters)).not.toEqual(start);
  await run(whole, { ...loop, steps: 6 });
  await run(first, { ...loop, steps: 3 }, { out });
  await run(second, { ...loop, steps: 6 }, { out });
  await run(other, { ...loop, steps: 6 }, { seed: 1 });
  const end = weightsOf(whole.parameters);
  expect(weightsOf(second.parameters)).toEqual(end);
  expect(weightsOf(other.parameters)).not.toEqual(end);
  const unchanged = [...end].filter(([name, { values }]) => `${values}` === `${start.get(name).values}`);
  expect(unchanged.map(([name]) => name)).toEqual(['layers.0.kernel', 'layers.0.bias']);
});

test('state that the model does not list is an error that names it', async () => {
  const model = layered();
  model.parameters.delete('layers.2.moving_mean');
  await expect(run(model, { steps: 1 })).rejects.toThrow(/changes the variable \S*moving_mean/);
});

test('an update reaches no clone, no twin and no copy by setWeights, and spares a frozen variable', async () => {
  const start = tf.tensor([1, 2]);
  const [weight, twin, frozen] = [tf.variable(start), tf.variable(start), tf.variable(start, false)];
  const [online, target] = [layered(), layered({ seed: 1 })];
  target.network.setWeights(online.network.getWeights());
  const [clone, copied] = [weight.clone(), weightsOf(target.parameters)];
  const model = {
    name: 'shared',
    parameters: new Map([...Object.entries({ weight, twin, frozen }), ...online.parameters]),
    score: (...given) => ({ loss: online.score(...given).loss.add(weight.sub(twin).mul(frozen).sum()) }),
  };
  await run(model, { steps: 2, clip_norm: 1, accumulate: 2 });
  for (const same of [start, clone, frozen]) expect(same.arraySync()).toEqual([1, 2]);
  expect([weight, twin].map((moved) => moved.sub(start).sign().arraySync())).toEqual([
    [-1, -1],
    [1, 1],
  ]);
  expect(weightsOf(target.parameters)).toEqual(copied);
  expect(weightsOf(online.parameters)).not.toEqual(copied);
});

test("a regulariser's update is that of TensorFlow.js's own fit, and validation leaves it out", async () => {
  const kernelRegularizer = tf.regularizers.l2({ l2: 0.5 });
  const layers = () => [
    tf.layers.dense({ units: 1, inputShape: [2], kernelInitializer: 'ones', kernelRegularizer }),
  ];
  const [inputs, targets] = [tf.tensor([[1, 2]]), tf.tensor([[5]])];
  const peer = tf.sequential({ layers: layers() });
  peer.compile({ optimizer: tf.train.sgd(0.125), loss: 'meanSquaredError' });
  await peer.trainOnBatch(inputs, targets);
  const model = fromLayers(tf.sequential({ layers: layers() }), {
    name: 'regularised',
    score: (_, forward) => ({ loss: tf.losses.meanSquaredError(targets, forward(inputs)) }),
  });
  expect(model.score({}, { training: false }).loss.arraySync()).toBe(4);
  const settings = { train: { steps: 1 }, optimizer: { name: 'sgd', lr: 0.125 } };
  await lastValueFrom(train({ model, data: dataOf(), out: scratch(), settings }));
  const valuesOf = (network) => network.getWeights().map((weight) => weight.arraySync());
  expect(valuesOf(model.network)).toEqual(valuesOf(peer));
});

test('nested, shared and two-way layers have names by their place, and a stateful one is refused', () => {
  const input = tf.input({ shape: [4, 2] });
  const shared = tf.layers.dense({ units: 2, useBias: false });
  const layer = tf.layers.simpleRNN({ units: 1, useBias: false });
  const inner = tf.sequential({ layers: [tf.layers.bidirectional({ layer, inputShape: [4, 2] })] });
  const network = tf.model({ inputs: input, outputs: inner.apply(shared.apply(shared.apply(input))) });
  expect([...fromLayers(network, { name: 'nested' }).parameters.keys()]).toEqual([
    'layers.0.kernel',
    ...['kernel', 'recurrent_kernel', 'kernel_1', 'recurrent_kernel_1'].map(
      (name) => `layers.1.layers.0.${name}`,
    ),
  ]);
  const layers = [tf.layers.simpleRNN({ units: 1, stateful: true, batchInputShape: [1, 4, 2] })];
  expect(() => fromLayers(tf.sequential({ layers }), { name: 'kept' })).toThrow('stateful');
});

/** Ranks that meet within one process. */
function localRanks(size) {
  let meeting;
  return Array.from({ length: size }, (_, rank) => {
    function all(value) {
      const own = (meeting ??= { values: [], waiting: [] });
      own.values[rank] = value;
      return new Promise((resolve) => {
        if (own.waiting.push(resolve) < size) return;
        meeting = undefined;
        for (const wake of own.waiting) wake(structuredClone(own.values));
      });
    }
    const combining = (combine) => async (values) => values.set((await all(values)).reduce(combine));
    const sum = combining((total, values) => total.map((value, i) => value + values[i]));
    return { rank, size, all, sum, broadcast: combining((first) => first) };
  });
}

test("ranks slice by the dataset, and share a batch norm's moving mean", async () => {
  const rows = [1, 2, 4, 8, 25];
  const data = defineDataset({
    rows: 1000,
    ...dataOf({ rows, samples: 5 }),
    slice: (_, { rank }) => ({ rows: rank ? rows.slice(2) : rows.slice(0, 2), samples: rank ? 3 : 2 }),
  });
  const out = scratch();
  const means = localRanks(2).map(async (ranks) => {
    const layers = [tf.layers.batchNormalization({ inputShape: [1], momentum: 0.5 })];
    const model = fromLayers(tf.sequential({ layers }), {
      name: 'normalised',
      score: (batch, forward) => ({ loss: forward(tf.tensor(batch.rows).expandDims(1)).mean() }),
    });
    await train({ model, data, out, ranks, settings: { train: { steps: 2 } } }).forEach(() => {});
    return model.parameters.get('layers.0.moving_mean').dataSync()[0];
  });
  const [first, second] = await Promise.all(means);
  expect(first).toBeCloseTo(0.75 * 8, 5);
  expect(second).toBe(first);
});

test('random tensors in a validation repeat', async () => {
  const model = layered();
  const [first, second] = [0, 1].map(() => meanScores(model, of({ samples: 4 })));
  expect(await first).toEqual(await second);
});

test('a batch with no samples is not taken for divergence', async () => {
  await expect(run(layered(), { steps: 1 }, { data: dataOf({}) })).rejects.toThrow('must have "samples"');
});

test('a kernel in JavaScript is named once, if it takes over a tenth of a step', async () => {
  // Each reading of the clock is a tick, and tan and atan are JavaScript.
  let [now, isSlow] = [0, false];
  vi.spyOn(performance, 'now').mockImplementation(() => (now += isSlow ? 400 : 1));
  const weight = tf.variable(tf.ones([2]));
  function score() {
    const angle = weight.atan();
    isSlow = true;
    const loss = angle.tan().sum();
    isSlow = false;
    return { loss };
  }
  const events = await run(
    { name: 'angles', parameters: new Map([['weight', weight]]), score },
    { steps: 5 },
  );
  expect(events.filter(({ type }) => type === 'warning').map(({ message }) => message)).toEqual([
    expect.stringMatching(/^The kernel Tan runs in JavaScript, and takes \d\d% of a step/),
  ]);
});
