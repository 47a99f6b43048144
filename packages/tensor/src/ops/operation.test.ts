import * as tf from '@tensorflow/tfjs';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { use, variants } from '../testing/backends.js';
import { linear } from './linear.js';
import { rmsNorm } from './rms-norm.js';

beforeEach(() => use(variants[0]));
afterEach(() => vi.restoreAllMocks());

test('a gradient that nothing needs is not computed', () => {
  const [input, weight] = [tf.tensor([[1, 2]]), tf.tensor([[3, 4]])];
  const call = vi.spyOn(tf.backend(), 'call');
  expect(
    tf
      .grad((w) => linear(input, w).sum())(weight)
      .arraySync(),
  ).toEqual([[1, 2]]);
  expect(call.mock.calls.map(([name]) => name)).toEqual(['linear', 'matMul']);
});

test("a kernel's gradient does not pass for a constant in a second derivative", () => {
  const weight = tf.tensor([[3]]);
  const slope = tf.grad((x) => linear(x, weight).square().sum());
  expect(() => tf.grad((x) => slope(x).mul(x).sum())(tf.tensor([[2]]))).toThrow("Linear's gradient");
});

test('a kernel that fails leaves no tensor behind', () => {
  const [input, gain] = [tf.ones([2, 3]), tf.ones([3])];
  const before = tf.memory().numTensors;
  vi.spyOn(tf.backend(), 'call').mockImplementation(() => {
    throw new Error('no memory');
  });
  expect(() => rmsNorm(input, gain)).toThrow('no memory');
  expect(tf.memory().numTensors).toBe(before);
});
