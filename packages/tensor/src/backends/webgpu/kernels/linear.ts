import type * as tf from '@tensorflow/tfjs';
import { Linear, SLOPES } from '../../../ops/linear.js';
import { sizeOf, withScratch } from '../../backend.js';
import { kernel } from '../backend.js';
import { multiply } from './product.js';

export const linearKernels = [
  kernel(Linear, {
    forward: (backend, { input, weight, bias, output }, { activation }) =>
      multiply(backend, {
        sizes: [input.shape[0], weight.shape[0], input.shape[1]],
        a: { tensor: input },
        b: { tensor: weight, transposed: true },
        c: output,
        bias,
        leak: activation === 'none' ? undefined : SLOPES[activation],
      }),

    backward(backend, { input, weight, output }, { activation }, { outputGradient, gradients, needs }) {
      const [[rows, inputs], [outputs]] = [input.shape, weight.shape];
      function fromSums(tensor: tf.TensorInfo): void {
        multiply(backend, {
          sizes: [outputs, inputs, rows],
          a: { tensor, transposed: true },
          b: { tensor: input },
          c: gradients.weight,
          aRowSums: gradients.bias,
        });
        if (!needs('input')) return;
        multiply(backend, {
          sizes: [rows, inputs, outputs],
          a: { tensor },
          b: { tensor: weight },
          c: gradients.input,
        });
      }
      if (activation === 'none') return fromSums(outputGradient);
      withScratch(backend, [output.shape], (sumGradient) => {
        backend.forEach(sizeOf(output), {
          read: { outputGradient, output },
          write: { sumGradient },
          floats: { leak: SLOPES[activation] },
          body: 'sumGradient[index] = outputGradient[index] * select(p.leak, 1.0, output[index] > 0);',
        });
        fromSums(sumGradient);
      });
    },
  }),
];
