// A decoder as a query: the vector whose inner product with the embedding of a pair's other end is the pair's score.
// E pairs, D width. ComplEx (Trouillon et al., 2016) keeps the real parts in a vector's first half.
import { sliceLinks } from '@millrace/core/internal';
import { lookup } from '@millrace/tensor';
import { type LinkDecoder, linkScores, usedMatrices } from '@millrace/tensor/internal';
import type { Links } from '@millrace/core';
import * as tf from '@tensorflow/tfjs';

export type Side = 'rows' | 'columns';

export interface Decoder extends LinkDecoder {
  /** Whether the diagonals and the embeddings are complex numbers. */
  readonly isComplex: boolean;
}

/** ComplEx holds a vector for each pair, so it takes this many of their values at a time. */
const VALUES_AT_ONCE = 2 ** 20;

/** Each of `states` [E, D] times its relation's matrix, with one product for each run of a relation. */
function turned(
  states: tf.Tensor,
  relations: Int32Array,
  matrices: tf.Tensor,
  decoder: Decoder,
  side: Side,
): tf.Tensor {
  const [count, width] = matrices.shape;
  const starts = [...relations.keys()].filter(
    (i) => i === 0 || (count > 1 && relations[i] !== relations[i - 1]),
  );
  const chosen = Int32Array.from(starts, (start) => (count > 1 ? relations[start] : 0));
  const stack = lookup(matrices.reshape([count, -1]), chosen).reshape([-1, width, width]);
  const lengths = starts.map((start, i) => (starts[i + 1] ?? relations.length) - start);
  const used = usedMatrices(stack, decoder.symmetric);
  const product = (run: tf.Tensor, matrix: tf.Tensor): tf.Tensor =>
    tf.matMul(run, matrix, false, side === 'columns');
  // tfjs has no gradient for unstacking a single matrix.
  if (lengths.length === 1) return product(states, used.squeeze([0]));
  const runs = tf.split(states, lengths);
  return tf.concat(tf.unstack(used).map((matrix, i) => product(runs[i], matrix)));
}

/** [E, D] for the `states` [E, D] of the ends at `side`. Relations count from their family's first. */
export function queriesOf(states: tf.Tensor, relations: Int32Array, decoder: Decoder, side: Side): tf.Tensor {
  const { diagonals, matrices, isComplex } = decoder;
  const scales = diagonals && lookup(diagonals, relations);
  if (scales && isComplex) {
    const [[a, b], [c, d]] = [states, scales].map((numbers) => tf.split(numbers, 2, 1));
    // The score is Re(u w v̄), so a row's query is u w, and a column's is v w̄.
    return side === 'rows'
      ? tf.concat([a.mul(c).sub(b.mul(d)), b.mul(c).add(a.mul(d))], 1)
      : tf.concat([a.mul(c).add(b.mul(d)), b.mul(c).sub(a.mul(d))], 1);
  }
  const scaled = (vectors: tf.Tensor): tf.Tensor => (scales ? vectors.mul(scales) : vectors);
  return matrices ? scaled(turned(scaled(states), relations, matrices, decoder, side)) : scaled(states);
}

/** [E] */
export function pairScores(
  rowStates: tf.Tensor,
  columnStates: tf.Tensor,
  pairs: Links,
  decoder: Decoder,
): tf.Tensor1D {
  if (!decoder.isComplex) return linkScores(rowStates, columnStates, pairs, decoder);
  // While gradients are taken the vectors are kept anyway, and each part would have a whole table's gradient.
  const step = tf.engine().isTapeOn() ? Infinity : Math.ceil(VALUES_AT_ONCE / (rowStates.shape[1] ?? 1));
  const parts: tf.Tensor1D[] = [];
  for (let first = 0; first < pairs.rows.length; first += step) {
    const { relations, rows, columns } = sliceLinks(pairs, first, first + step);
    parts.push(
      tf.tidy(() =>
        queriesOf(lookup(rowStates, rows), relations, decoder, 'rows')
          .mul(lookup(columnStates, columns))
          .sum(1),
      ),
    );
  }
  return tf.concat(parts);
}
