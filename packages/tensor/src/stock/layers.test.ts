import * as tf from '@tensorflow/tfjs';
import { afterEach, expect, test, vi } from 'vitest';
import { dropout } from '../ops/dropout.js';
import { expectAgreement, expectClose, noise, toTensor, trace, use, variants } from '../testing/backends.js';
import { LAYER_CASES, network } from '../testing/layer-cases.js';
import { timingScript } from './script-time.js';

const valuesOf = (compute) => tf.tidy(() => compute().map((tensor) => tensor.dataSync()));
afterEach(() => vi.restoreAllMocks());

test.each(Object.entries(LAYER_CASES))(
  "%s: tfjs's own outputs and gradients, with no JavaScript kernel",
  async (_, compute) => {
    await expectAgreement(() => valuesOf(compute));
    const inScript = new Map();
    timingScript(inScript, () => valuesOf(compute));
    expect([...inScript.keys()]).toEqual([]);
  },
);

test.each(['lstm', 'gru', 'simpleRNN'])(
  '%s calls the engine no more often for longer sequences',
  async (name) => {
    await use(variants[0]);
    const calls = vi.spyOn(tf.engine(), 'runKernel');
    const counts = [2, 9].map((steps) => {
      calls.mockClear();
      valuesOf(network([[2, steps, 3]], (x) => tf.layers[name]({ units: 4 }).apply(x)));
      return calls.mock.calls.length;
    });
    expect(counts[1]).toBe(counts[0]);
  },
);

test.each(['lstm', 'gru', 'simpleRNN'])(
  "%s drops inputs and states as tfjs's own does with the same masks",
  async (name) => {
    vi.spyOn(Math, 'random').mockReturnValue(0.5);
    const withDropout = (dropoutFunc) =>
      network([[3, 5, 4]], (x) =>
        tf.layers[name]({ units: 6, dropout: 0.3, recurrentDropout: 0.4, dropoutFunc }).apply(x),
      );
    await use('portable');
    const expected = valuesOf(withDropout((ones, rate) => dropout(ones, { rate, seed: 2 ** 31 })));
    await use(variants[0]);
    expectClose(valuesOf(withDropout()), expected);
  },
);

test('a stateful layer carries its states from batch to batch', async () => {
  await expectAgreement(() => {
    const layer = tf.layers.lstm({ units: 3, stateful: true, batchInputShape: [2, 4, 2] });
    const model = tf.sequential({ layers: [layer] });
    model.setWeights(model.getWeights().map(({ shape }, i) => toTensor(noise(shape, i))));
    return [0, 1].map(() => model.predict(toTensor(noise([2, 4, 2], 9))).dataSync());
  });
});

test('a dropout layer drops its share in training, anew at each call, and nothing otherwise', async () => {
  await use(variants[0]);
  const [layer, ones] = [tf.layers.dropout({ rate: 0.25 }), tf.ones([100, 100])];
  const [first, second] = [0, 1].map(() => layer.apply(ones, { training: true }).dataSync());
  expect(new Set(first)).toEqual(new Set([0, Math.fround(4 / 3)]));
  expect(first.filter((value) => value === 0).length / 1e4).toBeCloseTo(0.25, 1);
  expect(second).not.toEqual(first);
  expect(new Set(layer.apply(ones).dataSync())).toEqual(new Set([1]));
});

/** The same filter with zeros between its points, which tfjs can differentiate. */
function spaced(filter, [down, across]) {
  const [height, width, ...rest] = filter.shape;
  return filter
    .reshape([height, 1, width, 1, -1])
    .pad([
      [0, 0],
      [0, down - 1],
      [0, 0],
      [0, across - 1],
      [0, 0],
    ])
    .reshape([height * down, width * across, ...rest])
    .slice(0, [(height - 1) * down + 1, (width - 1) * across + 1]);
}

test.each([
  ['conv2d', 'same', [2, 3]],
  ['conv2d', 'valid', [3, 1]],
  ['depthwiseConv2d', 'same', [2, 2]],
])('%s, %s, has gradients with a dilation of %j', async (name, pad, dilation) => {
  const inputs = [noise([2, 9, 8, 3], 0), noise([3, 2, 3, 2], 1)];
  await use('portable');
  const expected = trace((x, filter) => tf[name](x, spaced(filter, dilation), 1, pad), inputs);
  await use(variants[0]);
  expectClose(
    trace((x, filter) => tf[name](x, filter, 1, pad, 'NHWC', dilation), inputs),
    expected,
  );
});

test('dilated layers train', async () => {
  await use(variants[0]);
  const dilated = (name, shape) => {
    const results = valuesOf(
      network([shape], (x) => tf.layers[name]({ filters: 2, kernelSize: 2, dilationRate: 3 }).apply(x)),
    );
    return results.map((values) => values.some((value) => value !== 0));
  };
  expect([dilated('conv2d', [1, 6, 6, 2]), dilated('conv1d', [1, 6, 2])]).toEqual(
    Array(2).fill(Array(4).fill(true)),
  );
});
