// Networks in plain TensorFlow.js on the trainer.
import { fromPull } from '@millrace/core';
import { weightsOf } from '@millrace/models';
import { useDevice } from '@millrace/tensor';
import * as tf from '@tensorflow/tfjs';
import { lastValueFrom, toArray } from 'rxjs';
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

function layered(listed = 'weights') {
  const dense = (units, more) =>
    tf.layers.dense({ units, kernelInitializer: tf.initializers.glorotUniform({ seed: units }), ...more });
  const net = tf.sequential({
    layers: [
      dense(6, { inputShape: [3] }),
      dense(5),
      tf.layers.batchNormalization(),
      tf.layers.dropout({ rate: 0.5 }),
      dense(1),
    ],
  });
  // Unlike the layer's option of that name, this also freezes its variables.
  net.layers[0].trainable = false;
  return {
    name: 'layered',
    parameters: new Map(net[listed].map((weight, i) => [`weight${i}`, weight.read()])),
    score: (_, { training }) => ({
      loss: net
        .apply(tf.randomNormal([4, 3]), { training })
        .square()
        .mean(),
    }),
  };
}

test('dropout, random tensors, batch norm and a frozen layer resume to the same bits', async () => {
  const loop = { clip_norm: 1, accumulate: 2 };
  const [whole, first, second, other, out] = [layered(), layered(), layered(), layered(), scratch()];
  const start = weightsOf(whole.parameters);
  await run(whole, { ...loop, steps: 6 });
  await run(first, { ...loop, steps: 3 }, { out });
  await run(second, { ...loop, steps: 6 }, { out });
  await run(other, { ...loop, steps: 6 }, { seed: 1 });
  const end = weightsOf(whole.parameters);
  expect(weightsOf(second.parameters)).toEqual(end);
  expect(weightsOf(other.parameters)).not.toEqual(end);
  const unchanged = [...end].filter(([name, { values }]) => `${values}` === `${start.get(name).values}`);
  expect(unchanged.map(([, { shape }]) => shape)).toEqual([[3, 6], [6]]);
});

test('state that the model does not list is an error that names it', async () => {
  await expect(run(layered('trainableWeights'), { steps: 1 })).rejects.toThrow(
    /changes the variable \S*moving_mean/,
  );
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
