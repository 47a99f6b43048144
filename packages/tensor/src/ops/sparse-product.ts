// The portable sparse-dense product. tfjs's segment sums take time in proportion to rows times indices.
import * as tf from '@tensorflow/tfjs';
import { withGradient } from './tape.js';

/** Bounds the [indices, width] tensor in the middle of a sparse product. */
const ENTRIES_AT_ONCE = 2 ** 19;

const placesOf = (indices: Int32Array): tf.Tensor => tf.tensor(indices, [indices.length, 1], 'int32');

function carry(source: tf.Tensor, from: Int32Array, to: Int32Array, rows: number): tf.Tensor {
  const shape = [rows, source.shape[1] ?? 0];
  let total = tf.zeros(shape);
  for (let at = 0; at < from.length; at += ENTRIES_AT_ONCE) {
    const earlier = total;
    total = tf.tidy(() => {
      const [sources, targets] = [from, to].map((all) => placesOf(all.subarray(at, at + ENTRIES_AT_ONCE)));
      return earlier.add(tf.scatterND(targets, tf.gatherND(source, sources), shape));
    });
    earlier.dispose();
  }
  return total;
}

/** [rows, width], with row `from[i]` of the source added to row `to[i]`. */
export function sparseProduct(source: tf.Tensor, from: Int32Array, to: Int32Array, rows: number): tf.Tensor {
  return withGradient(
    source,
    () => carry(source, from, to, rows),
    (gradient) => carry(gradient, to, from, source.shape[0]),
  );
}
