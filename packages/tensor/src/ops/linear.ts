import * as tf from '@tensorflow/tfjs';
import { type Operation, requireShape, run } from './operation.js';

export type Activation = 'none' | 'relu' | 'leaky_relu';

/** The slope of `leaky_relu` below zero: PyTorch's, where tfjs has 0.2. */
export const LEAK = 0.01;

/** Each activation's slope below zero. */
export const SLOPES: Readonly<Record<Activation, number>> = { none: 1, relu: 0, leaky_relu: LEAK };

export interface Layer {
  readonly input: tf.Tensor;
  readonly weight: tf.Tensor;
  readonly bias?: tf.Tensor;
}

export const Linear: Operation<Layer, { activation: Activation }> = {
  name: 'Linear',
  outputs: ({ input, weight }) => ({ output: [input.shape[0], weight.shape[0]] }),
  portable({ input, weight, bias }, { activation }) {
    const product = tf.matMul(input, weight, false, true);
    const sum = bias ? product.add(bias) : product;
    if (activation === 'leaky_relu') return { output: tf.leakyRelu(sum, LEAK) };
    return { output: activation === 'relu' ? sum.relu() : sum };
  },
};

export interface LinearOptions {
  /** [outputs] */
  readonly bias?: tf.Tensor;
  readonly activation?: Activation;
}

/** PyTorch's `Linear`: input [rows, inputs] and weight [outputs, inputs] give [rows, outputs]. */
export function linear(input: tf.Tensor, weight: tf.Tensor, options: LinearOptions = {}): tf.Tensor2D {
  const { bias, activation = 'none' } = options;
  const [outputs, width] = weight.shape;
  requireShape('The weight', weight, [outputs, width]);
  requireShape('The input', input, [input.shape[0], width]);
  if (bias) requireShape('The bias', bias, [outputs]);
  return run(Linear, { input, weight, bias }, { activation }).output as tf.Tensor2D;
}
