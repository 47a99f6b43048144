import type * as tf from '@tensorflow/tfjs';
import { Linear, SLOPES } from '../../../ops/linear.js';
import { Projections } from '../../../ops/projections.js';
import { sizeOf, withScratch } from '../../backend.js';
import { kernel } from '../backend.js';
import { launchEach } from '../grid.js';
import type { Pointer } from '../parameters.js';
import { multiply, multiplyTogether, type Product, weightGradient } from '../product.js';

/** input [rows, inputs] times the transpose of weight [outputs, inputs]. */
export function throughWeight(rows: number, input: Pointer, weight: tf.TensorInfo, c: Pointer): Product {
  const [outputs, inputs] = weight.shape;
  return { sizes: [rows, outputs, inputs], a: { at: input }, b: { at: weight, transposed: true }, c };
}

/** The gradient of that input, from the gradient of the sums [rows, outputs]. */
export function backThroughWeight(rows: number, sums: Pointer, weight: tf.TensorInfo, c: Pointer): Product {
  const [outputs, inputs] = weight.shape;
  return { sizes: [rows, inputs, outputs], a: { at: sums }, b: { at: weight }, c };
}

export const denseKernels = [
  kernel(Linear, {
    accepts: (_, { weight }) => sizeOf(weight) > 0,

    forward: (cuda, { input, weight, bias, output }, { activation }) =>
      multiply(cuda, {
        ...throughWeight(input.shape[0], input, weight, output),
        bias,
        slope: SLOPES[activation],
      }),

    backward(cuda, { input, weight, output }, { activation }, { outputGradient, gradients, needs }) {
      const [rows] = input.shape;
      function fromSums(sums: tf.TensorInfo): void {
        const room = [gradients.weight, gradients.bias];
        multiply(cuda, weightGradient([rows, ...weight.shape], { at: sums }, { at: input }, room));
        if (needs('input')) multiply(cuda, backThroughWeight(rows, sums, weight, gradients.input));
      }
      if (activation === 'none') return fromSums(outputGradient);
      withScratch(cuda, [output.shape], (sums) => {
        launchEach(
          cuda,
          'elementwise.activationGradient',
          sizeOf(output),
          output,
          SLOPES[activation],
          outputGradient,
          sums,
        );
        fromSums(sums);
      });
    },
  }),

  kernel(Projections, {
    accepts: (_, { input, weights }) => [input, ...weights].every((tensor) => sizeOf(tensor) > 0),

    forward: (cuda, { input, weights, output }) =>
      multiplyTogether(
        cuda,
        weights.map((weight, i) => throughWeight(input.shape[0], input, weight, output[i])),
      ),

    backward(cuda, { input, weights }, _, { outputGradients, gradients, needs }) {
      const [rows] = input.shape;
      const forWeights = weights.map(({ shape }, i) =>
        weightGradient([rows, ...shape], { at: outputGradients[i] }, { at: input }, [gradients.weights[i]]),
      );
      multiplyTogether(
        cuda,
        forWeights.filter((_, i) => needs(`weights${i}`)),
      );
      if (!needs('input')) return;
      for (const [i, sums] of outputGradients.entries())
        multiply(cuda, { ...backThroughWeight(rows, sums, weights[i], gradients.input), accumulates: i > 0 });
    },
  }),
];
