// The fused convolution: the primitive's sums, and then their bias, ReLU and pooling in one pass.
import type * as tf from '@tensorflow/tfjs';
import { Convolution, type ConvolutionRule } from '../../../ops/convolution.js';
import type { View, Window } from '../../../primitives/primitives.js';
import { copy, viewOf } from '../../../primitives/views.js';
import { sizeOf, withScratch } from '../../backend.js';
import { kernel } from '../backend.js';
import { launchEach } from '../grid.js';
import { struct, type Struct } from '../parameters.js';
import { sumAxis } from '../sums.js';

const Pooling = struct('iii iii');

interface Layer {
  readonly window: Window;
  readonly pooling: Struct;
  /** [places, filters], less the places that pooling leaves out. */
  readonly sumsShape: number[];
  /** [area, channels, filters], the primitive's layout of a weight. */
  readonly tapShape: number[];
  /** PyTorch's layout, seen in that order. */
  readonly byTap: (weight: tf.TensorInfo) => View;
}

function layerOf(
  input: tf.TensorInfo,
  weight: tf.TensorInfo,
  { padding, stride, pool, activation, flatten }: ConvolutionRule,
): Layer {
  const [[images, height, width, channels], [filters, , size]] = [input.shape, weight.shape];
  const [rows, columns] = [height, width]
    .map((length) => Math.floor((length + 2 * padding - size) / stride) + 1)
    .map((length) => length - (length % pool));
  const area = size * size;
  return {
    // prettier-ignore
    window: [images, height, width, channels, rows, columns, filters, size, size, stride, stride, 1, 1, padding, padding],
    pooling: Pooling(rows, columns, filters, pool, activation === 'relu', flatten),
    sumsShape: [images * rows * columns, filters],
    tapShape: [area, channels, filters],
    byTap: (tensor) => ({ tensor, offset: 0, strides: [1, area, area * channels] }),
  };
}

export const convolutionKernels = [
  kernel(Convolution, {
    accepts: (_, { input, weight }) => sizeOf(input) > 0 && sizeOf(weight) > 0,

    forward(cuda, { input, weight, bias, output, winners }, rule) {
      const { window, pooling, sumsShape, tapShape, byTap } = layerOf(input, weight, rule);
      withScratch(cuda, [tapShape, sumsShape], (taps, sums) => {
        copy(cuda, tapShape, byTap(weight), viewOf(taps));
        cuda.primitives.slide('conv2d', window, input, taps, sums);
        launchEach(cuda, 'convolution.pool', sizeOf(output), pooling, sums, bias, output, winners);
      });
    },

    backward(cuda, { input, weight, winners }, rule, { outputGradient, gradients, needs }) {
      const { window, pooling, sumsShape, tapShape, byTap } = layerOf(input, weight, rule);
      withScratch(cuda, [tapShape, sumsShape], (taps, sums) => {
        launchEach(cuda, 'convolution.unpool', sizeOf(winners), pooling, winners, outputGradient, sums);
        if (gradients.bias) sumAxis(cuda, [1, ...sumsShape], sums, gradients.bias);
        cuda.primitives.slide('conv2dWeightGradient', window, sums, input, taps);
        copy(cuda, tapShape, viewOf(taps), byTap(gradients.weight));
        if (!needs('input')) return;
        copy(cuda, tapShape, byTap(weight), viewOf(taps));
        cuda.primitives.slide('conv2dInputGradient', window, sums, taps, gradients.input);
      });
    },
  }),
];
