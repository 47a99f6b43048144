import * as tf from '@tensorflow/tfjs';
import { expect } from 'vitest';
import { useCpuBackend } from '../backends/cpu/device.js';
import { useDevice } from '../device.js';
import { usableVariants } from '../native/addon.js';

export const bf16Variants = usableVariants();
/** In float32, `avx512bf16` is `avx512`. */
export const variants = bf16Variants.filter((name) => name !== 'avx512' || bf16Variants[0] !== 'avx512bf16');
if (variants.length === 0) throw new Error('The tests need the native kernels: run "npm run build".');

export const backends = ['portable', ...variants];

export const use = (backend, threads = 3) =>
  backend === 'portable' ? useDevice({ kernels: 'portable' }) : useCpuBackend(backend, threads, true);

/** Values in (-1, 1) that depend on the seed alone. */
export function noise(shape, seed, scale = 1) {
  const wave = (_, i) => ((Math.sin(i * 12.9898 + seed * 78.233 + 1) * 43758.5453) % 1) * scale;
  return { shape, values: Float32Array.from({ length: tf.util.sizeFromShape(shape) }, wave) };
}

export const toTensor = ({ shape, values }) => tf.tensor(Float32Array.from(values), shape);

/** An operation's output followed by each input's gradient. Fails if the operation leaks a tensor. */
export function trace(operation, inputs, seedFor = (shape) => noise(shape, 99)) {
  const before = tf.memory().numTensors;
  const results = tf.tidy(() => {
    const tensors = inputs.map(toTensor);
    const seed = toTensor(seedFor(operation(...tensors).shape));
    const { value, grads } = tf.valueAndGrads(operation)(tensors, seed);
    return [value, ...grads].map((tensor) => tensor.dataSync());
  });
  expect(tf.memory().numTensors).toBe(before);
  return results;
}

/** Each array agrees to `tolerance`, relative to its largest value where that is above 1. */
export function expectClose(actual, expected, tolerance = 1e-4) {
  expect(actual.map((values) => values.length)).toEqual(expected.map((values) => values.length));
  expected.forEach((values, index) => {
    const scale = values.reduce((largest, value) => Math.max(largest, Math.abs(value)), 1);
    const error = values.reduce((worst, value, i) => Math.max(worst, Math.abs(value - actual[index][i])), 0);
    expect(error / scale, `array ${index}`).toBeLessThan(tolerance);
  });
}

/** Every native variant agrees with the portable form, and with itself bit for bit on any thread count. */
export async function expectAgreement(compute) {
  await use('portable');
  const expected = compute();
  for (const variant of variants) {
    await use(variant, 1);
    const alone = compute();
    expectClose(alone, expected);
    for (const threads of [2, 6]) {
      await use(variant, threads);
      expectClose(compute(), alone, Number.MIN_VALUE);
    }
  }
}
