import type * as tf from '@tensorflow/tfjs';
import { NormGelu, type NormGeluRule } from '../../../ops/layer-norm.js';
import { RmsNorm } from '../../../ops/rms-norm.js';
import { SumOfUnitRows } from '../../../ops/unit-rows.js';
import { kernel } from '../backend.js';
import { Dropout, launchColumns, launchRows } from '../grid.js';
import { struct, type Struct } from '../parameters.js';

const NormGeluStruct = struct('pppp s');

const layerOf = (
  { input, gain, bias, moments }: Record<'input' | 'gain' | 'bias' | 'moments', tf.TensorInfo>,
  { rate, seed }: NormGeluRule,
): Struct => NormGeluStruct(input, gain, bias, moments, Dropout(rate, seed));

export const normKernels = [
  kernel(RmsNorm, {
    forward: (cuda, { input, gain, output }, { epsilon }, { keep }) =>
      launchRows(cuda, 'norms.rmsNorm', input.shape, epsilon, input, gain, keep([input.shape[0]]), output),

    backward(cuda, { input, gain }, _, { kept: [inverses], outputGradient, gradients }) {
      launchRows(
        cuda,
        'norms.rmsNormInputGradient',
        input.shape,
        input,
        gain,
        inverses,
        outputGradient,
        gradients.input,
      );
      launchColumns(
        cuda,
        'norms.rmsNormGainGradient',
        input.shape,
        input,
        inverses,
        outputGradient,
        gradients.gain,
      );
    },
  }),

  kernel(NormGelu, {
    forward: (cuda, tensors, rule) =>
      launchRows(
        cuda,
        'norms.normGelu',
        tensors.input.shape,
        layerOf(tensors, rule),
        rule.epsilon,
        tensors.output,
      ),

    backward(cuda, tensors, rule, { outputGradient, gradients: { input, gain, bias } }) {
      const layer = layerOf(tensors, rule);
      launchRows(cuda, 'norms.normGeluInputGradient', input.shape, layer, outputGradient, input);
      launchColumns(cuda, 'norms.normGeluGainGradients', input.shape, layer, outputGradient, gain, bias);
    },
  }),

  kernel(SumOfUnitRows, {
    forward(cuda, { groups, output }, { relu }) {
      for (const [i, group] of groups.entries()) {
        const [earlier, rectifies] = [i > 0 ? output : undefined, relu && i === groups.length - 1];
        launchRows(cuda, 'norms.addUnitRows', output.shape, group, earlier, rectifies, output);
      }
    },

    backward(cuda, { groups, output }, { relu }, { outputGradient, gradients }) {
      const rectified = relu ? output : undefined;
      for (const [i, group] of groups.entries())
        launchRows(
          cuda,
          'norms.unitRowsGradient',
          output.shape,
          group,
          rectified,
          outputGradient,
          gradients.groups[i],
        );
    },
  }),
];
