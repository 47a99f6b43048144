import type * as tf from '@tensorflow/tfjs';
import { Widen } from '../../../ops/frozen.js';
import { frozenKernel } from '../../../stock/frozen-kernel.js';
import { sizeOf, withScratch } from '../../backend.js';
import { type GpuBackend, kernel } from '../backend.js';
import { multiply } from './product.js';

function widen(backend: GpuBackend, pairs: tf.TensorInfo, output: tf.TensorInfo, ids?: Int32Array): void {
  backend.forEach(sizeOf(output), {
    read: { pairs, ids },
    asBits: ['pairs'],
    write: { output },
    ints: { width: output.shape[1] },
    body: `let at = ${ids ? 'ids[index / p.width] * p.width + index % p.width' : 'index'};
      output[index] = bitcast<f32>((bitcast<u32>(pairs[at / 2]) >> u32(at % 2 * 16)) << 16);`,
  });
}

export const frozenKernels = [
  kernel(Widen, {
    accepts: (_backend, _inputs, { matrix }) => matrix.isPacked,

    forward: (backend, { output }, { matrix, chosen }) => widen(backend, matrix.stored, output, chosen?.ids),
  }),

  frozenKernel((backend: GpuBackend) => ({
    multiply({ sizes, a, b, c, accumulates: accumulate }) {
      const by = (tensor: tf.TensorInfo): void =>
        multiply(backend, { sizes, a, b: { ...b, tensor }, c: c.tensor, accumulate });
      if (!b.isPacked) return by(b.tensor);
      withScratch(backend, [[b.tensor.shape[0], b.stride]], (wide) => {
        widen(backend, b.tensor, wide);
        by(wide);
      });
    },

    repeat: (input, output) =>
      backend.forEach(sizeOf(output), {
        read: { input },
        write: { output },
        ints: { period: sizeOf(input) },
        body: 'output[index] = input[index % p.period];',
      }),

    scale: (values, factor) =>
      backend.forEach(sizeOf(values), {
        write: { values },
        floats: { factor },
        body: 'values[index] *= p.factor;',
      }),
  })),
];
