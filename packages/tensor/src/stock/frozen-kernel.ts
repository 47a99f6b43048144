// Frozen layers with adapters, on any backend that multiplies by a packed matrix. N rows, r the rank.
import type * as tf from '@tensorflow/tfjs';
import { type Backend, sizeOf, withScratch } from '../backends/backend.js';
import { type KernelEntry, kernelsFor } from '../backends/kernel.js';
import { type FrozenMatrix, FrozenProjections } from '../ops/frozen.js';
import type { Matrix, MatrixProduct } from '../primitives/primitives.js';

type Info = tf.TensorInfo;

export interface Arithmetic {
  multiply(product: Pick<MatrixProduct, 'sizes' | 'a' | 'b' | 'c' | 'accumulates'>): void;
  /** Copies a row to each row of `output`, or a whole matrix. */
  repeat(input: Info, output: Info): void;
  /** In place. */
  scale(tensor: Info, factor: number): void;
}

const plain = (tensor: Info, transposed = false): Matrix => ({ tensor, stride: tensor.shape[1], transposed });

const frozen = ({ stored, shape, isPacked }: FrozenMatrix, transposed = false): Matrix => ({
  tensor: stored,
  stride: shape[1],
  transposed,
  isPacked,
});

function product(c: Info, a: Matrix, b: Matrix, accumulates = false): MatrixProduct {
  const depth = a.tensor.shape[a.transposed ? 0 : 1];
  return { sizes: [c.shape[0], c.shape[1], depth], a, b, c: plain(c), accumulates };
}

export const frozenKernel = <Device extends tf.KernelBackend & Backend>(
  arithmeticOf: (backend: Device) => Arithmetic,
): KernelEntry =>
  kernelsFor<Device>()(FrozenProjections, {
    accepts: (_, { input }) => sizeOf(input) > 0,

    forward(backend, { input, residual, downs, ups, output }, { layers, scale }, { keep }) {
      const on = arithmeticOf(backend);
      for (const [i, { weight, bias, adapter }] of layers.entries()) {
        const start = residual ?? bias;
        if (start) on.repeat(start, output[i]);
        on.multiply(product(output[i], plain(input), frozen(weight, true), start !== undefined));
        if (adapter < 0) continue;
        const low = keep([input.shape[0], downs[adapter].shape[0]]); // [N, r]
        on.multiply(product(low, plain(input), plain(downs[adapter], true)));
        on.scale(low, scale);
        on.multiply(product(output[i], plain(low), plain(ups[adapter], true), true));
      }
    },

    backward(backend, { input, downs, ups }, { layers, scale }, { outputGradients, gradients, needs, kept }) {
      const on = arithmeticOf(backend);
      for (const [i, { weight, adapter }] of layers.entries()) {
        const sums = outputGradients[i];
        if (needs('input')) on.multiply(product(gradients.input, plain(sums), frozen(weight), i > 0));
        if (adapter < 0) continue;
        on.multiply(product(gradients.ups[adapter], plain(sums, true), plain(kept[adapter])));
        withScratch(backend, [kept[adapter].shape], (low) => {
          on.multiply(product(low, plain(sums), plain(ups[adapter])));
          on.scale(low, scale);
          on.multiply(product(gradients.downs[adapter], plain(low, true), plain(input)));
          if (needs('input')) on.multiply(product(gradients.input, plain(low), plain(downs[adapter]), true));
        });
      }
    },
  });
