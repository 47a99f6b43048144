import { readFileSync } from 'node:fs';
import * as tf from '@tensorflow/tfjs';
import { describe, expect, test, vi } from 'vitest';
import { loadVariant } from '../native/addon.js';
import {
  backends,
  expectAgreement,
  expectClose,
  noise,
  toTensor,
  trace,
  use,
  variants,
} from '../testing/backends.js';
import { conv2d } from './convolution.js';

const cases = JSON.parse(readFileSync(new URL('../../fixtures/convolution.json', import.meta.url), 'utf8'));
const layer = (options) => (x, weight, bias) => conv2d(x, weight, { ...options, bias });
const stage = { padding: 1, activation: 'relu', pool: 2 };

describe.each(backends)('on %s', (backend) => {
  test.each(cases)('output and gradients are those of PyTorch with $options', async (given) => {
    await use(backend);
    const expected = [given.output, ...given.gradients].map(({ values }) => values);
    expectClose(
      trace(layer(given.options), given.inputs, () => given.seed),
      expected,
      1e-5,
    );
  });
});

test.each([
  // More images than groups, and enough work for several threads.
  [[29, 6, 6, 16], 20, 3, stage],
  // More than 64 windows, and more than 64 filters.
  [[2, 19, 17, 1], 5, 3, { ...stage, flatten: true }],
  [[1, 4, 5, 3], 67, 3, stage],
  // A patch row longer than the registers hold.
  [[2, 3, 4, 37], 3, 3, { padding: 1, activation: 'relu' }],
  [[3, 11, 9, 2], 17, 4, { padding: 2, stride: 2, pool: 2, flatten: true }],
  [[1, 1, 1, 1], 1, 1, {}],
])('%j through %i filters of size %i agrees with the portable form', (shape, filters, size, options) => {
  const inputs = [noise(shape, 1), noise([filters, shape[3], size, size], 2), noise([filters], 3)];
  return expectAgreement(() => trace(layer(options), inputs));
});

test('a NaN in any place of a window reaches the output', async () => {
  await use(variants[0]);
  const images = Array.from({ length: 16 }, (_, i) => (i % 5 === 0 ? NaN : i));
  const options = { pool: 2, activation: 'relu' };
  const output = tf.tidy(() =>
    conv2d(tf.tensor(images, [4, 2, 2, 1]), tf.ones([1, 1, 1, 1]), options).dataSync(),
  );
  expect([...output]).toEqual([NaN, NaN, NaN, NaN]);
});

test("data's gradient is not computed, and the weight's is the same without it", async () => {
  await use(variants[0]);
  const inputs = [noise([3, 6, 6, 2], 1), noise([4, 2, 3, 3], 2)];
  function profiled(...args) {
    const calls = vi.spyOn(tf.backend(), 'call');
    const gradients = trace(...args);
    const names = calls.mock.calls.map(([name]) => name);
    calls.mockRestore();
    return [gradients.at(-1), names.includes('convolutionInputGradient')];
  }
  const [expected, withInput] = profiled(layer(stage), inputs);
  const [actual, withData] = profiled((weight) => conv2d(toTensor(inputs[0]), weight, stage), [inputs[1]]);
  expect([withInput, withData]).toEqual([true, false]);
  expect(actual).toEqual(expected);
});

test('shapes that do not fit are refused, by the operation and by the binding', async () => {
  await use(variants[0]);
  tf.tidy(() => {
    const weight = tf.ones([2, 3, 3, 3]);
    expect(() => conv2d(tf.ones([1, 5, 5, 2]), weight)).toThrow('must be float32 [1, 5, 5, 3]');
    expect(() => conv2d(tf.ones([1, 3, 3, 3]), weight, { pool: 2 })).toThrow('too small');
    expect(() => conv2d(tf.ones([1, 3, 3, 3]), weight, { stride: 0 })).toThrow('at least 1');
  });
  const { convolve } = loadVariant(variants[0]);
  const floats = (length) => new Float32Array(length);
  const call = (pool, input, output) => () =>
    convolve(
      1,
      4,
      4,
      1,
      2,
      3,
      1,
      1,
      pool,
      true,
      false,
      false,
      floats(input),
      floats(18),
      null,
      floats(output),
      floats(8),
    );
  expect(call(2, 16, 8)).not.toThrow();
  expect(call(2, 15, 8)).toThrow('too short');
  expect(call(2, 16, 7)).toThrow('too short');
  expect(call(0, 16, 8)).toThrow('no output');
});
