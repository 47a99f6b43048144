import * as tf from '@tensorflow/tfjs';
import { expect, test } from 'vitest';
import { expectClose, noise, trace, use } from '../../testing/backends.js';
import { useCpuBackend } from './device.js';

// prettier-ignore
const CASES = [
  ['a product', (a, b) => tf.matMul(a, b), [7, 5], [5, 4]],
  ['a product of whole tiles', (a, b) => tf.matMul(a, b, false, true), [6, 1], [3, 1]],
  ['batched, transposed products', (a, b) => tf.matMul(a, b, true, true), [2, 3, 4, 5], [2, 3, 8, 4]],
  ['a split of columns', (x) => tf.concat(tf.split(x, 3, 1).reverse()), [5, 6]],
  ['an uneven split', (x) => tf.concat(tf.split(x, [1, -1, 2], -2).reverse(), 1), [2, 7, 3]],
  ['a sum over one axis', (x) => x.sum(1, true).add(x.sum(-2).expandDims(1)), [3, 4, 5]],
  ['a sum over all', (x) => x.sum(), [3, 4]],
  ['gathered rows', (x) => tf.gather(x, [3, 0, 3]), [4, 2, 3]],
  ['gathered columns', (x) => tf.gather(x, [1, 0], 1), [4, 2]],
  ['arithmetic with a row', (a, b) => a.add(b).mul(b).sub(b).mul(2), [5, 3], [3]],
  ['arithmetic with a column', (a, b) => b.sub(a.mul(b)), [3, 3], [3, 1]],
  ['integers cast to floats', (x) => x.mul(tf.range(0, 3, 1, 'int32').cast('float32')), [2, 3]],
];

test.each(CASES)('%s agrees with the stock kernels, with its gradients', async (_, operation, ...shapes) => {
  const inputs = shapes.map((shape, seed) => noise(shape, seed));
  const compute = () => ({
    shape: tf.tidy(() => operation(...shapes.map((shape) => tf.zeros(shape))).shape),
    values: trace(operation, inputs),
  });
  await use('portable');
  const expected = compute();
  await useCpuBackend(undefined, 1, true);
  const { shape, values } = compute();
  expect(shape).toEqual(expected.shape);
  expectClose(values, expected.values, 1e-6);
});
