import * as tf from '@tensorflow/tfjs';
import { expect, test } from 'vitest';
import { frozenCase, frozenTableCase } from '../comparison/frozen-cases.js';
import { bf16Noise } from '../comparison/inputs.js';
import { useDevice } from '../device.js';
import { withPrecision } from '../precision.js';
import { frozenMatrix, frozenProjections } from './frozen.js';
import { projections } from './projections.js';

async function valuesOf(compute, options) {
  await useDevice({ device: 'cpu', ...options });
  return tf.tidy(() => compute().map((tensor) => tensor.dataSync()));
}

test.each([
  ['one row', frozenCase([1, 70, 38, 3])],
  ['several slices of the depth', frozenCase([13, 402, 50, 16])],
  ['an odd width, which is not packed', frozenCase([7, 9, 6, 2])],
  ['a table and several slices of its logits', frozenTableCase([700, 6, 37])],
])('%s: the kernels agree with the portable forms', async (_, compute) => {
  const [actual, expected] = [await valuesOf(compute), await valuesOf(compute, { kernels: 'portable' })];
  for (const [i, values] of expected.entries()) {
    const largest = (array) => array.reduce((most, value) => Math.max(most, Math.abs(value)), 0);
    expect(largest(values.map((value, j) => value - actual[i][j])) / largest(values)).toBeLessThan(1e-5);
  }
});

test.each(['float32', 'bf16'])(
  'in %s, a packed weight gives the bits that it gives in float32',
  async (precision) => {
    await useDevice({ device: 'cpu' });
    const [input, weight, seed] = [
      [30, 410],
      [390, 410],
      [30, 390],
    ].map((shape) => bf16Noise(shape));
    const halves = Uint16Array.from(new Uint32Array(weight.dataSync().buffer), (word) => word >>> 16);
    const frozen = frozenMatrix(halves, weight.shape);
    expect(frozen.stored.size).toBe(weight.size / 2);
    const [actual, expected] = [
      (x) => frozenProjections(x, [{ weight: frozen }], 1)[0],
      (x) => projections(x, [weight])[0],
    ].map((layer) =>
      withPrecision(precision, () => [layer(input).dataSync(), tf.grad(layer)(input, seed).dataSync()]),
    );
    expect(actual).toEqual(expected);
  },
);
