import type * as tf from '@tensorflow/tfjs';
import { Convolution, type ConvolutionRule } from '../../../ops/convolution.js';
import { isBf16 } from '../../../precision.js';
import { withScratch } from '../../backend.js';
import { type Argument, kernel } from '../backend.js';

function layerOf(input: tf.TensorInfo, weight: tf.TensorInfo, rule: ConvolutionRule): Argument[] {
  const [filters, , size] = weight.shape;
  const { padding, stride, pool, activation, flatten } = rule;
  return [
    ...input.shape,
    filters,
    size,
    padding,
    stride,
    pool,
    activation === 'relu',
    flatten,
    isBf16(),
    input,
    weight,
  ];
}

export const convolutionKernels = [
  kernel(Convolution, {
    forward: (cpu, { input, weight, bias, output, winners }, rule) =>
      cpu.call('convolve', ...layerOf(input, weight, rule), bias, output, winners),

    backward(cpu, { input, weight, winners }, rule, { outputGradient, gradients, needs }) {
      const given = [...layerOf(input, weight, rule), winners, outputGradient];
      withScratch(cpu, [[weight.shape[0]]], (unused) =>
        cpu.call('convolutionWeightGradient', ...given, gradients.weight, gradients.bias ?? unused),
      );
      if (needs('input')) cpu.call('convolutionInputGradient', ...given, gradients.input);
    },
  }),
];
