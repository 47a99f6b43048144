// The recurrent layers of tf.layers over whole sequences. T steps, B sequences, H units, G gates, S states.
import type * as tf from '@tensorflow/tfjs';
import type { Expression } from '../primitives/expression.js';
import type { Operation } from './operation.js';

/** What a cell sees of one unit at one step. `kept` is its factor of recurrent dropout. */
export interface Unit {
  readonly gates: readonly Expression[];
  readonly states: readonly Expression[];
  readonly kept: Expression;
}

export interface Cell {
  readonly states: number;
  /** In turn, each adds its operand times its columns of the weight to the next `gates` gates. It sees only earlier ones. */
  readonly stages: readonly { readonly gates: number; operand(unit: Unit): Expression }[];
  /** The next states, of which the first is the output. */
  next(unit: Unit): Expression[];
}

export interface RecurrentInputs {
  /** [T, B, G * H]: the input's side of each gate, with the bias. */
  readonly sums: tf.Tensor;
  /** [H, G * H] */
  readonly weight: tf.Tensor;
  /** S of [B, H] */
  readonly initial: tf.Tensor[];
  /** [B, H]: the factors of recurrent dropout. */
  readonly kept?: tf.Tensor;
  /** [T, B]: 0 where a step leaves the states as they are. */
  readonly mask?: tf.Tensor;
}

/** Gives all states before and after each step, [S, T + 1, B, H]. Its portable form is the layer's own code. */
export const Recurrent: Operation<RecurrentInputs, Cell> = {
  name: 'Recurrent',
  outputs: ({ sums, initial }) => ({ output: [initial.length, sums.shape[0] + 1, ...initial[0].shape] }),
  portable() {
    throw new Error('A recurrent layer is fused only on a backend with primitives.');
  },
};
