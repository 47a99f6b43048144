import type * as tf from '@tensorflow/tfjs';
import { type Operation, requireShape, run } from './operation.js';

export const RmsNorm: Operation<{ input: tf.Tensor; gain: tf.Tensor }, { epsilon: number }> = {
  name: 'RmsNorm',
  outputs: ({ input }) => ({ output: input.shape }),
  portable: ({ input, gain }, { epsilon }) => ({
    output: input.mul(input.square().mean(1, true).add(epsilon).rsqrt()).mul(gain),
  }),
};

/** gain [width] * x / sqrt(mean(x²) + epsilon), for each row x of input [rows, width]. */
export function rmsNorm(input: tf.Tensor, gain: tf.Tensor, epsilon = 1e-5): tf.Tensor2D {
  requireShape('The gain', gain, [gain.size]);
  requireShape('The input', input, [input.shape[0], gain.size]);
  return run(RmsNorm, { input, gain }, { epsilon }).output as tf.Tensor2D;
}
