import * as tf from '@tensorflow/tfjs';
import { expect, test } from 'vitest';
import { expectAgreement, expectClose, noise, toTensor, use, variants } from '../testing/backends.js';
import { ownVariable } from '../variables.js';
import { muonDirections } from './muon.js';

const SETTINGS = { gradientScale: 1, gradientLimit: Infinity, momentum: 0.95, nesterov: true };

function directionsOf(makeGradients, steps = 5) {
  return tf.tidy(() => {
    const parameters = makeGradients().map((gradient) => ({
      gradient,
      mean: ownVariable(new Float32Array(gradient.size), gradient.shape),
      matrix: gradient.shape,
    }));
    const directions = muonDirections(parameters, {
      ...SETTINGS,
      coefficients: [3.4445, -4.775, 2.0315],
      steps,
    });
    tf.dispose(parameters.map(({ mean }) => mean));
    return directions.map((direction) => direction.dataSync().slice());
  });
}

const random = (shape, seed) => toTensor(noise(shape, seed));

test('batches of every form agree with the plain iteration', async () => {
  // prettier-ignore
  const shapes = [[17, 17], [70, 19], [19, 70], [20, 17], [17, 20], [70, 19], [1, 5], [17, 17]];
  await expectAgreement(() => directionsOf(() => shapes.map(random)));
});

// Real gradients are of nearly low rank, which is what the Gram matrix's rounding errors grow in.
test.each([5, 10])('%d steps on a matrix of nearly low rank stay with the plain iteration', async (steps) => {
  const gradients = () => [
    random([24, 2], 1)
      .matMul(random([2, 96], 2))
      .add(random([24, 96], 3).mul(1e-3)),
  ];
  await use('portable');
  const expected = directionsOf(gradients, steps);
  await use(variants[0]);
  expectClose(directionsOf(gradients, steps), expected, 5e-3);
});

test('a gradient of zeros gives no direction', async () => {
  await use(variants[0]);
  expect(directionsOf(() => [tf.zeros([2, 6])])[0].every((value) => value === 0)).toBe(true);
});
