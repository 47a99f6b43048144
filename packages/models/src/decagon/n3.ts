// The N3 penalty of Lacroix, Usunier and Obozinski (2018): the cubed moduli in the three factors of each edge.
import type { Links } from '@millrace/core';
import * as tf from '@tensorflow/tfjs';
import type { Decoder, Side } from './decoders.js';

/** The sum over the rows of `table` that `ids` name, each as often as it is named. */
function sumOfCubes(table: tf.Tensor, ids: readonly Int32Array[], isComplex: boolean): tf.Tensor {
  const [count, width = 0] = table.shape;
  const uses = new Float32Array(count);
  for (const some of ids) for (let i = 0; i < some.length; i++) uses[some[i]]++;
  // The gradient is three times what the sum is made of, which saves most passes over the table.
  return tf.customGrad((input, save) => {
    const numbers = (input as tf.Tensor).reshape([count, isComplex ? 2 : 1, -1]);
    const moduli = isComplex ? numbers.square().sum(1, true).sqrt() : numbers.abs();
    const slopes = numbers.mul(moduli.mul(tf.tensor(uses, [count, 1, 1])));
    (save as tf.GradSaveFunc)([slopes]);
    return {
      value: slopes.mul(numbers).sum(),
      gradFunc: (gradient: tf.Tensor, [saved]: tf.Tensor[]) =>
        saved.mul(gradient.mul(3)).reshape([count, width]),
    };
  })(table);
}

/** Summed over the edges. A decoder's matrices have no penalty. */
export function n3Penalty(
  { rows: rowStates, columns: columnStates }: Readonly<Record<Side, tf.Tensor>>,
  { relations, rows, columns }: Links,
  { diagonals, isComplex }: Decoder,
): tf.Tensor {
  const nodes =
    rowStates === columnStates
      ? sumOfCubes(rowStates, [rows, columns], isComplex)
      : sumOfCubes(rowStates, [rows], isComplex).add(sumOfCubes(columnStates, [columns], isComplex));
  return diagonals ? nodes.add(sumOfCubes(diagonals, [relations], isComplex)) : nodes;
}
