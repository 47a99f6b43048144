import type * as tf from '@tensorflow/tfjs';
import { Convolution, type ConvolutionRule } from '../../../ops/convolution.js';
import { sizeOf, withScratch } from '../../backend.js';
import { kernel } from '../backend.js';
import { launchEach } from '../grid.js';
import { struct, type Struct } from '../parameters.js';
import { transpose } from '../primitives.js';
import { multiplyBy } from '../product.js';

const ConvolutionStruct = struct('iiiiiii ii iii');

/** The sums before pooling are [places, filters], and the weight is [filters, channels, area]. */
function layerOf(
  input: tf.TensorInfo,
  weight: tf.TensorInfo,
  { padding, stride, pool, activation, flatten }: ConvolutionRule,
): { layer: Struct } & Record<'places' | 'filters' | 'channels' | 'area', number> {
  const [[images, height, width, channels], [filters, , size]] = [input.shape, weight.shape];
  const [rows, columns] = [height, width]
    .map((length) => Math.floor((length + 2 * padding - size) / stride) + 1)
    .map((length) => length - (length % pool));
  const sizes = [height, width, channels, filters, size, padding, stride, rows, columns, pool];
  const layer = ConvolutionStruct(...sizes, activation === 'relu', flatten);
  return { layer, places: images * rows * columns, filters, channels, area: size * size };
}

export const convolutionKernels = [
  kernel(Convolution, {
    accepts: (_, { weight }) => sizeOf(weight) > 0,

    forward(cuda, { input, weight, bias, output, winners }, rule) {
      const { layer, places, filters, channels, area } = layerOf(input, weight, rule);
      withScratch(cuda, [weight.shape, [places, filters]], (byTap, sums) => {
        transpose(cuda, weight, [filters, channels, area], [0, 2, 1], byTap);
        multiplyBy(cuda, 'convolution.convolve', layer, {
          sizes: [places, filters, area * channels],
          a: { at: input },
          b: { at: byTap },
          c: sums,
          bias,
        });
        launchEach(cuda, 'convolution.pool', sizeOf(output), layer, sums, output, winners);
      });
    },

    backward(cuda, { input, weight, winners }, rule, { outputGradient, gradients, needs }) {
      const { layer, places, filters, channels, area } = layerOf(input, weight, rule);
      withScratch(cuda, [weight.shape, [places, filters]], (reordered, sums) => {
        launchEach(cuda, 'convolution.unpool', sizeOf(winners), layer, winners, outputGradient, sums);
        multiplyBy(cuda, 'convolution.convolutionWeightGradient', layer, {
          sizes: [filters, area * channels, places],
          a: { at: sums },
          b: { at: input },
          c: reordered,
          aRowSums: gradients.bias,
        });
        transpose(cuda, reordered, [filters, area, channels], [0, 2, 1], gradients.weight);
        if (!needs('input')) return;
        transpose(cuda, weight, [filters, channels, area], [1, 2, 0], reordered);
        multiplyBy(cuda, 'convolution.convolutionInputGradient', layer, {
          sizes: [sizeOf(input) / channels, channels, area * filters],
          a: { at: sums },
          b: { at: reordered },
          c: gradients.input,
        });
      });
    },
  }),
];
