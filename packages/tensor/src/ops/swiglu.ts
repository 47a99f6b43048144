import type * as tf from '@tensorflow/tfjs';
import { type Operation, requireShape, run } from './operation.js';

export const Swiglu: Operation<{ gate: tf.Tensor; up: tf.Tensor }> = {
  name: 'Swiglu',
  outputs: ({ gate }) => ({ output: gate.shape }),
  portable: ({ gate, up }) => ({ output: gate.mul(gate.sigmoid()).mul(up) }),
};

/** silu(gate) * up, element by element. */
export function swiglu<T extends tf.Tensor>(gate: T, up: T): T {
  requireShape('The gate', gate, up.shape);
  requireShape('The gated input', up, gate.shape);
  return run(Swiglu, { gate, up }, {}).output as T;
}
