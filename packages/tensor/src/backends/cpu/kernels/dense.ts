import type * as tf from '@tensorflow/tfjs';
import { Widen } from '../../../ops/frozen.js';
import { NormGelu } from '../../../ops/layer-norm.js';
import { Linear, SLOPES } from '../../../ops/linear.js';
import { isBf16 } from '../../../precision.js';
import { withScratch } from '../../backend.js';
import { type Argument, kernel } from '../backend.js';

export const denseKernels = [
  kernel(Linear, {
    forward(cpu, { input, weight, bias, output }, { activation }) {
      const rectifier = [activation !== 'none', SLOPES[activation]];
      cpu.call(
        'linear',
        ...output.shape,
        input.shape[1],
        input,
        weight,
        output,
        bias,
        ...rectifier,
        isBf16(),
      );
    },

    backward(cpu, { input, weight, output }, { activation }, { outputGradient, gradients, needs }) {
      const [[rows, inputs], [outputs]] = [input.shape, weight.shape];
      const multiply = (...args: Argument[]): number => cpu.call('matMul', ...args, isBf16());
      function fromSums(dy: tf.TensorInfo): void {
        const { weight: dw, bias: db, input: dx } = gradients;
        multiply(outputs, inputs, rows, dy, true, input, false, dw, undefined, false, db);
        if (needs('input'))
          multiply(rows, inputs, outputs, dy, false, weight, false, dx, undefined, false, undefined);
      }
      if (activation === 'none') return fromSums(outputGradient);
      withScratch(cpu, [output.shape], (sumGradient) => {
        cpu.call('reluBackward', rows * outputs, outputGradient, output, SLOPES[activation], sumGradient);
        fromSums(sumGradient);
      });
    },
  }),

  kernel(Widen, {
    accepts: (_cpu, _inputs, { matrix }) => matrix.isPacked,

    forward: (cpu, { output }, { matrix, chosen }) =>
      cpu.call(
        'widen',
        ...matrix.shape,
        matrix.stored,
        output.shape[0],
        output,
        chosen !== undefined,
        chosen?.ids,
      ),
  }),

  kernel(NormGelu, {
    forward: (cpu, { input, gain, bias, moments, output }, { epsilon, rate, seed }) =>
      cpu.call('normGeluForward', ...input.shape, input, gain, bias, moments, epsilon, rate, seed, output),

    backward(cpu, { input, gain, bias, moments }, { epsilon, rate, seed }, { outputGradient, gradients }) {
      const given = [...input.shape, input, gain, bias, moments, epsilon, rate, seed, outputGradient];
      cpu.call('normGeluBackward', ...given, gradients.input, gradients.gain, gradients.bias);
    },
  }),
];
