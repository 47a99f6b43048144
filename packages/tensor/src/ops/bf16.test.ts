// The oracle is the portable form in float32, on operands that were rounded beforehand.
import * as tf from '@tensorflow/tfjs';
import { expect, test } from 'vitest';
import { causalAttention, conv2d, linear, linearCrossEntropy, rotaryTurns } from '../index.js';
import { withPrecision } from '../precision.js';
import { bf16Variants, expectClose, noise, trace, use } from '../testing/backends.js';
import { addLinear, projections } from './projections.js';

/** To 8 significant bits, with ties to even: adding a large number leaves a float64 no more than those. */
function nearest(value) {
  const large = 1.5 * 2 ** (Math.floor(Math.log2(Math.abs(value))) + 45);
  return value + large - large;
}

const rounded = ({ shape, values }) => ({ shape, values: values.map(nearest) });
const inBf16 = (...args) => withPrecision('bf16', () => trace(...args));
const noises = (shapes) => shapes.map((shape, i) => noise(shape, i + 1));

/** On each variant `compute` is close to `expected`, and has the same bits on any number of threads. */
async function expectOnAll(compute, expected, tolerance) {
  for (const variant of bf16Variants) {
    await use(variant, 1);
    const alone = compute();
    expectClose(alone, expected, tolerance);
    await use(variant, 6);
    expectClose(compute(), alone, Number.MIN_VALUE);
  }
}

/** The first two inputs are multiplied. A third is added, so neither it nor its gradient is rounded. */
async function expectRoundedOperands(operation, ...shapes) {
  const inputs = noises(shapes);
  const given = inputs.map((input, i) => (i < 2 ? rounded(input) : input));
  await use('portable');
  const expected = trace(operation, given, (shape) => rounded(noise(shape, 99)));
  if (inputs.length > 2) expected[3] = trace(operation, given)[3];
  await expectOnAll(() => inBf16(operation, inputs), expected, 1e-5);
}

test.each([
  [1, 1, 1, 'none'],
  [7, 5, 19, 'relu'],
  [33, 401, 49, 'relu'],
  [395, 18, 65, 'none'],
  [16, 64, 390, 'none'],
])('a linear layer of %i x %i x %i', (rows, width, outputs, activation) =>
  expectRoundedOperands(
    (x, weight, bias) => linear(x, weight, { bias, activation }),
    [rows, width],
    [outputs, width],
    [outputs],
  ),
);

test('a residual, joined projections and batches of products', async () => {
  await expectRoundedOperands((x, weight, rest) => addLinear(rest, x, weight), [41, 35], [67, 35], [41, 67]);
  const joined = (x, weights) => tf.concat(projections(x, tf.split(weights, [17, 33])), 1);
  await expectRoundedOperands(joined, [21, 35], [50, 35]);
  await expectRoundedOperands((a, b) => tf.matMul(a, b, true, true), [3, 37, 9], [3, 18, 37]);
});

test.each([
  [[3, 9, 7, 1], [5, 1, 3, 3], { padding: 1, pool: 2, activation: 'relu' }],
  [[2, 8, 11, 2], [33, 2, 3, 3], { stride: 2 }],
  [[2, 5, 6, 34], [17, 34, 3, 3], { padding: 1, pool: 2, activation: 'relu', flatten: true }],
  [[1, 4, 3, 6], [4, 6, 1, 1], {}],
])('convolution of %j by %j', (images, filters, options) =>
  expectRoundedOperands((x, weight, bias) => conv2d(x, weight, { ...options, bias }), images, filters, [
    filters[0],
  ]),
);

test("tfjs's own convolution", () =>
  expectRoundedOperands((x, weight) => tf.conv2d(x, weight, 1, 'same'), [3, 15, 14, 3], [3, 3, 3, 16]));

test('the head with its loss, over several slices', async () => {
  const labels = Int32Array.from({ length: 600 }, (_, i) => (i % 9 === 0 ? -100 : (i * 7) % 37));
  const inputs = noises([600, 37].map((rows) => [rows, 11]));
  const loss = (x, weight) => linearCrossEntropy(x, weight, labels);
  const summed = () => ({ shape: [], values: [600] });
  await use('portable');
  const expected = trace(loss, inputs.map(rounded), summed);
  await expectOnAll(() => inBf16(loss, inputs, summed).slice(0, 1), expected.slice(0, 1), 1e-6);
  // The oracle does not round the logits' gradient.
  await expectOnAll(() => inBf16(loss, inputs, summed), expected, 2 ** -8);
});

test.each([
  // B, Q, T, H, K, h, dropout
  [2, 19, 19, 2, 1, 32, 0],
  [1, 37, 139, 2, 2, 48, 0.2],
  [1, 1, 9, 1, 1, 38, 0],
  [1, 9, 9, 1, 1, 30, 0],
])('attention %j %j %j %j %j %j', async (B, Q, T, H, K, h, rate) => {
  const options = { sequences: B, heads: H, turns: rotaryTurns(T, h), dropout: { rate, seed: 7 } };
  const inputs = [noise([B * Q, H * h], 1, 2), noise([B * T, K * h], 2, 2), noise([B * T, K * h], 3)];
  const attend = (q, k, v) => causalAttention(q, k, v, options);
  await use('portable');
  // Here the operands are made on the way, so the bound is that of two roundings.
  await expectOnAll(() => inBf16(attend, inputs), trace(attend, inputs), 2 ** -7);
  const compare = () => expectClose(inBf16(attend, inputs), trace(attend, inputs), Number.MIN_VALUE);
  if (h < 32) compare();
  else expect(compare).toThrow();
});

const dotOf = (a, b) =>
  withPrecision('bf16', () => tf.tidy(() => linear(tf.tensor([a]), tf.tensor([b])).dataSync()[0]));

test.each(bf16Variants)('%s rounds as PyTorch does, but takes denormals for zero', async (variant) => {
  await use(variant);
  const [fullNaN] = new Float32Array(Uint32Array.of(0x7fffffff).buffer);
  const given = [
    1 + 2 ** -8,
    1 + 3 * 2 ** -8,
    -1 - 2 ** -8 - 2 ** -23,
    3.4e38,
    -Infinity,
    fullNaN,
    2 ** -127,
  ];
  const expected = [1, 1 + 2 ** -6, -1 - 2 ** -7, Infinity, -Infinity, NaN, 0];
  expect(given.map((value) => dotOf([value], [1]))).toEqual(expected);
  expect(tf.tidy(() => linear(tf.tensor([[given[0]]]), tf.ones([1, 1])).dataSync()[0])).toBe(given[0]);
});

test.each(bf16Variants.filter((variant) => variant !== 'avx512bf16'))(
  "%s adds a pair's later product first, as Intel specifies",
  async (variant) => {
    await use(variant);
    expect(dotOf([2 ** 24, 0, 1, -(2 ** 24)], [1, 1, 1, 1])).toBe(1);
  },
);
