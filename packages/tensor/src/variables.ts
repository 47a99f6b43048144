// Kernels update weights and optimiser state in place, and no other tensor may see that.
import * as tf from '@tensorflow/tfjs';
import { currentBackend } from './backends/backend.js';
import { scaled } from './ops/scale.js';
import { Recording } from './replay/recording.js';

function copyOf(values: Float32Array): Float32Array {
  const copy = currentBackend().hostArray?.(values.length) ?? new Float32Array(values.length);
  copy.set(values);
  return copy;
}

/** A float32 variable with memory of its own. It has no name, as tfjs's names are global. */
export function ownVariable(values: Float32Array, shape: readonly number[]): tf.Variable {
  return tf.tidy(() => tf.variable(tf.tensor(copyOf(values), [...shape])));
}

/** Replaces a variable's values with a copy of `values`. */
export function overwrite(variable: tf.Variable, values: Float32Array): void {
  tf.tidy(() => variable.assign(tf.tensor(copyOf(values), variable.shape)));
}

/** Exchanges two variables' memory. Doing it twice leaves a recorded step as it was. */
export function swap(one: tf.Variable, other: tf.Variable): void {
  tf.tidy(() => {
    const held = one.clone();
    one.assign(other);
    other.assign(held);
  });
}

export function isExclusive(tensor: tf.Tensor, backend = currentBackend()): boolean {
  return backend.refCount(tensor.dataId) === 1 && !backend.isAliased?.(tensor);
}

/** Gives a variable a copy of its values if anything shares them, such as its clone or the tensor that it was made of. */
export function unshare(variable: tf.Variable): void {
  Recording.current?.writtenInPlace.add(variable);
  if (isExclusive(variable)) return;
  Recording.current?.postpone('copies a shared variable');
  const values = currentBackend().peek?.(variable);
  if (values) overwrite(variable, values);
  else tf.tidy(() => variable.assign(scaled(variable, 1)));
}
