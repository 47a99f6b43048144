import * as tf from '@tensorflow/tfjs';
import { afterEach, expect, test, vi } from 'vitest';
import { dropout } from '../ops/dropout.js';
import { expectAgreement, expectClose, noise, toTensor, trace, use, variants } from '../testing/backends.js';
import { LAYER_CASES, network } from '../testing/layer-cases.js';
import { seeded } from '../testing/stock-draws.js';
import { STOCK_KERNELS } from './register.js';
import { timingScript } from './script-time.js';

const valuesOf = (compute) => tf.tidy(() => compute().map((tensor) => tensor.dataSync()));
afterEach(() => vi.restoreAllMocks());

test.each(Object.entries(LAYER_CASES))(
  "%s: tfjs's own outputs and gradients, with no JavaScript kernel",
  async (_, compute) => {
    await expectAgreement(() => valuesOf(compute));
    const inScript = new Map();
    timingScript(inScript, () => valuesOf(compute));
    // The layers' first weights are drawn in JavaScript.
    expect([...inScript.keys()].filter((name) => !name.startsWith('tf.'))).toEqual([]);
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

const meanOf = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;

test.each([
  ['dropout', { rate: 0.25 }],
  ['dropout', { rate: 0.25, noiseShape: [null, null, 1] }],
  ['spatialDropout1d', { rate: 0.25 }],
  ['alphaDropout', { rate: 0.25 }],
  ['gaussianDropout', { rate: 0.25 }],
  ['gaussianNoise', { stddev: 0.5 }],
])(
  "%s %j draws natively from tfjs's distribution, by Math.random, in training alone",
  async (name, settings) => {
    const layer = tf.layers[name](settings);
    function drawn(seed, training = true) {
      vi.spyOn(Math, 'random').mockImplementation(seeded(seed));
      return tf.tidy(() => layer.apply(tf.fill([150, 101, 3], 1), { training }).dataSync());
    }
    /** Four moments, and the products of neighbours along each axis. */
    const statistics = (values) => [
      ...[1, 2, 3, 4].map((power) => meanOf(values.map((value) => (value - 1) ** power)) / power ** 2),
      ...[1, 3, 303].map((lag) =>
        meanOf(values.subarray(lag).map((value, i) => (value - 1) * (values[i] - 1))),
      ),
    ];
    await use('portable');
    const expected = statistics(drawn(1));
    await use(variants[0]);
    const inScript = new Map();
    const values = timingScript(inScript, () => drawn(1));
    expect([...inScript.keys()]).toEqual([]);
    expectClose([statistics(values)], [expected], name === 'spatialDropout1d' ? 0.08 : 0.02);
    expect([drawn(1), drawn(2)].map((own) => tf.util.arraysEqual(own, values))).toEqual([true, false]);
    expect(new Set(drawn(1, false))).toEqual(new Set([1]));
  },
);

test("tfjs's own random tensors count as JavaScript", async () => {
  await use(variants[0]);
  const inScript = new Map();
  timingScript(inScript, () => tf.tidy(() => tf.dropout(tf.randomNormal([3]), 0.5)));
  expect([...inScript.keys()]).toEqual(['tf.randomNormal', 'tf.randomUniform']);
});

const applying = (layer) => (x) => layer.apply(x, { training: true });

test.each([
  ['activations', () => (x) => x.tanh().exp().sigmoid().softmax()],
  ['a log-softmax', () => tf.logSoftmax],
  ['a dropout layer', () => applying(tf.layers.dropout({ rate: 0.5, seed: 3 }))],
  [
    'an LSTM',
    () =>
      applying(
        tf.layers.lstm({
          units: 2,
          recurrentActivation: 'sigmoid',
          kernelInitializer: 'ones',
          recurrentInitializer: 'ones',
        }),
      ),
  ],
])('the second derivative of %s is the slope of the first', async (_, make) => {
  await use(variants[0]);
  const [operation, [x, direction]] = [make(), [0, 1].map((seed) => toTensor(noise([2, 3, 2], seed)))];
  operation(x);
  const first = tf.grad((input) => operation(input).square().sum().mul(10));
  const second = tf.grad((input) => first(input).mul(direction).sum())(x);
  const [above, below] = [0.01, -0.01].map((step) => first(x.add(direction.mul(step))));
  expectClose([second.dataSync()], [above.sub(below).div(0.02).dataSync()], 2e-3);
});

// Each is linear in each input, so a gradient is what the operation makes of a single 1.
test.each([
  ['a running sum down the rows', [[3, 3, 2]], (x) => x.cumsum(0, true).cumsum(1, false, true)],
  [
    'a batch times one matrix',
    [
      [2, 3, 4],
      [4, 2],
    ],
    (a, b) => a.matMul(b),
  ],
  [
    'a batch times one transposed matrix',
    [
      [2, 1, 3, 4],
      [2, 4],
    ],
    (a, b) => a.matMul(b, false, true),
  ],
  [
    'a product that broadcasts both sides',
    [
      [2, 1, 4, 3],
      [3, 4, 2],
    ],
    (a, b) => a.matMul(b, true),
  ],
  [
    'a gather by item of two axes',
    [[2, 2, 2, 3, 2]],
    (x) =>
      tf.gather(
        x,
        [
          [
            [0, 0],
            [2, 1],
          ],
          [
            [1, 2],
            [2, 2],
          ],
        ],
        3,
        2,
      ),
  ],
  ['enlarging a batch', [[2, 2, 3, 2]], (x) => tf.image.resizeNearestNeighbor(x, [4, 9])],
  ['resizing a batch unevenly', [[2, 1, 3, 2]], (x) => tf.image.resizeNearestNeighbor(x, [4, 5], true)],
  ['resizing an oblong', [[1, 2, 3, 2]], (x) => tf.image.resizeBilinear(x, [5, 4])],
  [
    'resizing by the centres of pixels',
    [[1, 3, 3, 1]],
    (x) => tf.image.resizeBilinear(x, [7, 2], false, true),
  ],
])('%s has the right gradient, which in tfjs it has not', async (_, shapes, operation) => {
  const inputs = shapes.map((shape, i) => noise(shape, i));
  await use(variants[0]);
  const expected = inputs.map(({ shape, values }, which) =>
    values.map((_, place) =>
      tf.tidy(() => {
        const single = tf.oneHot(place, values.length).cast('float32').reshape(shape);
        const output = operation(...inputs.map(toTensor).with(which, single));
        return output
          .mul(toTensor(noise(output.shape, 99)))
          .sum()
          .arraySync();
      }),
    ),
  );
  expectClose(trace(operation, inputs).slice(1), expected);
});

test.each(['sgd', 'momentum', 'adagrad', 'adadelta', 'adam', 'adamax', 'rmsprop'])(
  "model.fit with tfjs's %s learns tfjs's weights, with no JavaScript kernel",
  async (name) => {
    async function fitted() {
      const { layers } = tf;
      const model = tf.sequential({
        layers: [
          layers.embedding({ inputDim: 5, outputDim: 3, inputLength: 4, maskZero: true }),
          layers.gru({ units: 3, recurrentInitializer: 'zeros' }),
          layers.dense({ units: 2, activation: 'softmax', kernelRegularizer: 'l1l2' }),
        ],
      });
      model.setWeights(model.getWeights().map(({ shape }, i) => toTensor(noise(shape, i))));
      model.compile({
        optimizer: tf.train[name](0.1, 0.9),
        loss: 'sparseCategoricalCrossentropy',
        metrics: 'accuracy',
      });
      const ids = tf.tensor([1, 2, 0, 0, 4, 4, 3, 1, 2, 0, 0, 0], [3, 4], 'int32');
      await model.fit(ids, tf.tensor([0, 1, 1]), { batchSize: 2, shuffle: false, verbose: 0 });
      return model.getWeights().map((weight) => weight.dataSync());
    }
    await use('portable');
    const expected = await fitted();
    await use(variants[0]);
    const calls = vi.spyOn(tf.engine(), 'runKernel');
    expectClose(await fitted(), expected);
    expect(calls.mock.calls.map(([kernel]) => kernel).filter((kernel) => !(kernel in STOCK_KERNELS))).toEqual(
      [],
    );
  },
);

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
