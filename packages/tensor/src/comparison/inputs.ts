// Seeded inputs for the cases, and the way that most of them are run.
import * as tf from '@tensorflow/tfjs';

/** Gives the tensors to compare. It runs inside a `tf.tidy`. */
export interface Case {
  (): tf.Tensor[];
  /** In place of the usual one. */
  readonly tolerance?: number;
}

/** Values between -1 and 1 that depend on the length and the key alone. */
export function numbers(length: number, key = ''): Float32Array {
  let state = Array.from(key).reduce(
    (hash, letter) => Math.imul(hash, 31) + letter.charCodeAt(0),
    length + 1,
  );
  return new Float32Array(length).map(() => {
    state = (Math.imul(state, 747796405) + 2891336453) | 0;
    const word = Math.imul(state ^ (state >>> ((state >>> 28) + 4)), 277803737);
    return ((word ^ (word >>> 22)) >> 8) / (2 ** 23 + 1);
  });
}

export const noise = (shape: number[], key = ''): tf.Tensor =>
  tf.tensor(numbers(tf.util.sizeFromShape(shape), key), shape);

/** The same, cut to values that a bf16 holds. */
export function bf16Noise(shape: number[], key = ''): tf.Tensor {
  const words = new Int32Array(numbers(tf.util.sizeFromShape(shape), key).buffer);
  return tf.tensor(new Float32Array(words.map((word) => word & ~0xffff).buffer), shape);
}

export const picks = (length: number, limit: number, key = ''): Int32Array =>
  Int32Array.from(numbers(length, key), (x) => Math.abs(x) * limit);

/** Some are left out of the loss. */
export const labelsOf = (rows: number, classes: number): Int32Array =>
  picks(rows, classes).map((label, i) => (i % 7 === 3 ? -100 : label));

/** Of the tokens of documents of these lengths. */
export const positionsOf = (lengths: readonly number[]): Int32Array =>
  Int32Array.from(lengths.flatMap((length) => [...Array(length).keys()]));

/** The output, and the gradient for each input. */
export function traced(
  shapes: number[][],
  operation: (...inputs: tf.Tensor[]) => tf.Tensor,
  draw = noise,
): Case {
  return () => {
    const inputs = shapes.map((shape, i) => draw(shape, `input ${i}`));
    const output = operation(...inputs);
    return [output, ...tf.grads(operation)(inputs, draw(output.shape, 'seed'))];
  };
}
