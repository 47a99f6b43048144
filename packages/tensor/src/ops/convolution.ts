// N images of H by W pixels and C channels; F filters of K by K.
import * as tf from '@tensorflow/tfjs';
import type { Layer } from './linear.js';
import { type Operation, requireShape, run } from './operation.js';

export interface Conv2dOptions {
  /** [F] */
  readonly bias?: tf.Tensor;
  /** Zeros on every side. 0 unless given. */
  readonly padding?: number;
  readonly stride?: number;
  readonly activation?: 'none' | 'relu';
  /** The side of the squares that max pooling then takes one value from. 1, the default, is no pooling. */
  readonly pool?: number;
  /** Gives [N, F * rows * columns], in the order of PyTorch's `Flatten`. */
  readonly flatten?: boolean;
}

export interface ConvolutionRule extends Required<Omit<Conv2dOptions, 'bias'>> {
  readonly outputShape: number[];
}

/** `winners` has the place in its pooling window that each output came from, or -1 where ReLU cut it off. */
export const Convolution: Operation<Layer, ConvolutionRule, { winners: tf.Tensor }> = {
  name: 'Convolution',
  outputs: (_, { outputShape }) => ({ output: outputShape }),
  saved: (_, { outputShape }) => ({ winners: outputShape }),
  portable: (layer, rule) => ({ output: portable(layer, rule) }),
};

function ruleOf(input: tf.Tensor, weight: tf.Tensor, options: Conv2dOptions): ConvolutionRule {
  const { padding = 0, stride = 1, activation = 'none', pool = 1, flatten = false } = options;
  const [[filters, channels, size], [images, height, width]] = [weight.shape, input.shape];
  requireShape('The weight', weight, [filters, channels, size, size]);
  requireShape('The input', input, [images, height, width, channels]);
  if (options.bias) requireShape('The bias', options.bias, [filters]);
  if (![padding + 1, stride, pool].every((value) => Number.isInteger(value) && value >= 1))
    throw new RangeError('The padding must be a whole number, and the stride and the pool at least 1.');
  const [rows, columns] = [height, width].map((length) =>
    Math.floor((Math.floor((length + 2 * padding - size) / stride) + 1) / pool),
  );
  if (rows < 1 || columns < 1)
    throw new RangeError(`Images of ${height} by ${width} are too small for this convolution and pooling.`);
  const outputShape = flatten ? [images, filters * rows * columns] : [images, rows, columns, filters];
  return { padding, stride, activation, pool, flatten, outputShape };
}

function portable({ input, weight, bias }: Layer, rule: ConvolutionRule): tf.Tensor {
  const { padding, stride, pool } = rule;
  const padded = input.pad<tf.Tensor4D>([0, padding, padding, 0].map((side) => [side, side]));
  let output = tf.conv2d(padded, (weight as tf.Tensor4D).transpose([2, 3, 1, 0]), stride, 'valid');
  if (bias) output = output.add(bias);
  if (pool > 1) output = tf.maxPool(output, pool, pool, 'valid');
  if (rule.activation === 'relu') output = output.relu();
  return rule.flatten ? output.transpose([0, 3, 1, 2]).reshape(rule.outputShape) : output;
}

/**
 * PyTorch's `Conv2d`, and if asked its `ReLU`, `MaxPool2d` and `Flatten`, as one operation. The input is
 * [N, H, W, C] and the weight [F, C, K, K]; the output is [N, rows, columns, F].
 */
export function conv2d(input: tf.Tensor, weight: tf.Tensor, options: Conv2dOptions = {}): tf.Tensor {
  return run(Convolution, { input, weight, bias: options.bias }, ruleOf(input, weight, options)).output;
}
