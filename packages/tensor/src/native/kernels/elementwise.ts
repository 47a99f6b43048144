import type { FusedKernels } from '../../ops/fused.js';
import type { NativeBackend } from '../backend.js';

declare module '../addon.js' {
  interface Addon {
    dropout(count: number, rate: number, seed: number, input: Float32Array, output: Float32Array): void;
  }
}

export const elementwiseKernels: FusedKernels<NativeBackend> = {
  Dropout(backend, [input], { rate, seed }) {
    const output = backend.allocate(input.shape);
    const values = backend.floats(input);
    backend.addon.dropout(values.length, rate, seed, values, backend.floats(output));
    return [output];
  },
};
