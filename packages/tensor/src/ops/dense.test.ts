import * as tf from '@tensorflow/tfjs';
import { expect, test, vi } from 'vitest';
import { loadVariant } from '../native/addon.js';
import { linear } from './linear.js';
import {
  expectAgreement,
  expectClose,
  noise,
  toTensor,
  trace,
  use,
  variants,
  bf16Variants,
} from '../testing/backends.js';
import { layerNormGelu } from './layer-norm.js';
import { meanSquaredError } from './mean-squared-error.js';
import { addScaled } from './scale.js';

const agrees = (operation, ...shapes) =>
  expectAgreement(() =>
    trace(
      operation,
      shapes.map((shape, i) => noise(shape, i, 2)),
    ),
  );

test.each([
  [1, 1, 0],
  [3, 7, 0.5],
  [5, 16, 0],
  [131, 523, 0.1],
])('layerNormGelu on [%i, %i] with dropout %f agrees with its portable form', (rows, width, rate) =>
  agrees((x, gain, bias) => layerNormGelu(x, gain, bias, { rate, seed: 7 }), [rows, width], [width], [width]),
);

test.each([
  [1, 1],
  [257, 301],
])('addScaled and meanSquaredError on [%i, %i] agree with their portable forms', async (...shape) => {
  await agrees((a, b) => addScaled(a, b, 0.2), shape, shape);
  await agrees((x) => meanSquaredError(x, noise(shape, 5).values).mul(1000), shape);
});

test.each([
  [1, 45, 77],
  [7, 5, 19],
  [21, 330, 213],
])('a leaky linear layer of %i x %i x %i agrees with its portable form', (rows, inputs, outputs) =>
  agrees(
    (x, weight, bias) => linear(x, weight, { bias, activation: 'leaky_relu' }),
    [rows, inputs],
    [outputs, inputs],
    [outputs],
  ),
);

test("linear computes its input's gradient only when that is asked for", async () => {
  await use(variants[0]);
  const [x, weight] = [noise([4, 3], 1), noise([2, 3], 2)].map(toTensor);
  const calls = vi.spyOn(tf.backend(), 'call');
  function productsIn(work) {
    calls.mockClear();
    work();
    return calls.mock.calls.filter(([name]) => name === 'matMul').length;
  }
  expect(productsIn(() => tf.grad((w) => linear(x, w))(weight))).toBe(1);
  expect(productsIn(() => tf.grads(linear)([x, weight]))).toBe(2);
  calls.mockRestore();
});

// Small whole numbers make every sum exact. The sizes lie on both sides of each block's and vector's edge.
test.each([
  [3, 131, 1003],
  [7, 70, 1000],
  [8, 65, 1027],
  [13, 300, 321],
  [265, 203, 323],
  [541, 17, 257],
  [31, 1, 700],
  [19, 37, 4500],
  [9, 5, 0],
])(
  'a product of %i x %i x %i is exact in every transposition, with and without bias and row sums, in float32 and bf16',
  (m, n, k) => {
    const whole = (length, seed) => noise([length], seed, 4).values.map(Math.round);
    const [a, b, bias] = [whole(m * k, 1), whole(k * n, 2), whole(n, 3)];
    const turned = (values, rows, columns) =>
      values.map((_, i) => values[(i % rows) * columns + Math.floor(i / rows)]);
    const [product, rowSums] = [new Float32Array(m * n), new Float32Array(m)];
    for (let i = 0; i < m; i++) {
      for (let p = 0; p < k; p++) {
        rowSums[i] += a[i * k + p];
        for (let j = 0; j < n; j++) product[i * n + j] += a[i * k + p] * b[p * n + j];
      }
    }
    const biased = product.map((sum, i) => sum + bias[i % n]);
    const [lefts, rights] = [
      [a, turned(a, m, k)],
      [b, turned(b, k, n)],
    ];
    for (const addon of bf16Variants.map(loadVariant)) {
      for (let flags = 0; flags < 64; flags++) {
        const [turnA, turnB, withSums, withBias, threaded, isBf16] = [1, 2, 4, 8, 16, 32].map((bit) =>
          Boolean(flags & bit),
        );
        const [c, sums] = [m * n, m].map((length) => new Float32Array(length).fill(NaN));
        addon.setThreads(threaded ? 6 : 1);
        addon.matMul(
          m,
          n,
          k,
          lefts[+turnA],
          turnA,
          rights[+turnB],
          turnB,
          c,
          withBias ? bias : null,
          false,
          withSums ? sums : null,
          isBf16,
        );
        expectClose([c, withSums ? sums : rowSums], [withBias ? biased : product, rowSums], Number.MIN_VALUE);
      }
    }
  },
);
