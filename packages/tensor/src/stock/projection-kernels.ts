import type * as tf from '@tensorflow/tfjs';
import { sizeOf } from '../backends/backend.js';
import { kernelsFor } from '../backends/kernel.js';
import { AddLinear, Projections } from '../ops/projections.js';
import type { Machine, Matrix, MatrixProduct } from '../primitives/primitives.js';

type Info = tf.TensorInfo;

const kernel = kernelsFor<Machine>();

const matrix = (tensor: Info, transposed = false): Matrix => ({
  tensor,
  stride: tensor.shape[1],
  transposed,
});

/** c = a b, for matrices that are stored whole. */
function product(c: Info, a: Matrix, b: Matrix): MatrixProduct {
  return { sizes: [c.shape[0], c.shape[1], a.tensor.shape[a.transposed ? 0 : 1]], a, b, c: matrix(c) };
}

const hasValues = (tensor: Info): boolean => sizeOf(tensor) > 0;

export const projectionKernels = [
  kernel(Projections, {
    accepts: (_, { input, weights }) => [input, ...weights].every(hasValues),

    forward({ primitives }, { input, weights, output }) {
      for (const [i, weight] of weights.entries())
        primitives.multiply(product(output[i], matrix(input), matrix(weight, true)));
    },

    backward({ primitives }, { input, weights }, _, { outputGradients, gradients, needs }) {
      for (const [i, sums] of outputGradients.entries()) {
        if (needs(`weights${i}`))
          primitives.multiply(product(gradients.weights[i], matrix(sums, true), matrix(input)));
        if (needs('input'))
          primitives.multiply({
            ...product(gradients.input, matrix(sums), matrix(weights[i])),
            accumulates: i > 0,
          });
      }
    },
  }),

  kernel(AddLinear, {
    accepts: (_, { input, weight }) => [input, weight].every(hasValues),

    forward: ({ primitives }, { residual, input, weight, output }) =>
      primitives.multiply({ ...product(output, matrix(input), matrix(weight, true)), residual }),

    backward({ primitives }, { input, weight }, _, { outputGradient: sums, gradients, needs }) {
      if (needs('weight')) primitives.multiply(product(gradients.weight, matrix(sums, true), matrix(input)));
      if (needs('input')) primitives.multiply(product(gradients.input, matrix(sums), matrix(weight)));
    },
  }),
];
