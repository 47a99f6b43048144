// Networks in plain TensorFlow.js on the trainer.
import { fromPull } from '@millrace/core';
import { fromLayers, weightsOf } from '@millrace/models';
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
