// The decoders of link prediction. E pairs, R relations, D width.
import * as tf from '@tensorflow/tfjs';
import { lookup } from './lookup.js';
import { type Operation, requireShape, run } from './operation.js';

/** [E] each */
export interface Pairs {
  readonly relations: Int32Array;
  readonly rows: Int32Array;
  readonly columns: Int32Array;
}

/** Neither part is an inner product, diagonals alone DistMult, R matrices bilinear, and both parts DEDICOM. */
export interface LinkDecoder {
  readonly relationCount: number;
  /** [R, D] */
  readonly diagonals?: tf.Tensor;
  /** [R, D, D], or [1, D, D] for all relations. */
  readonly matrices?: tf.Tensor;
  /** Averages each matrix with its transpose, which is the mean of a pair's scores in both orders. */
  readonly symmetric: boolean;
}

export type Decoding = Pairs & Pick<LinkDecoder, 'relationCount' | 'symmetric'>;

export interface LinkInputs extends Pick<LinkDecoder, 'diagonals' | 'matrices'> {
  readonly rowStates: tf.Tensor;
  readonly columnStates: tf.Tensor;
}

export const LinkScores: Operation<LinkInputs, Decoding> = {
  name: 'LinkScores',
  outputs: (_, { rows }) => ({ output: [rows.length] }),
  portable: (inputs, pairs) => ({ output: portableScores(inputs, pairs) }),
};

export function usedMatrices(matrices: tf.Tensor, symmetric: boolean): tf.Tensor {
  return symmetric ? matrices.add(matrices.transpose([0, 2, 1])).div(2) : matrices;
}

function portableScores(
  { rowStates, columnStates, diagonals, matrices }: LinkInputs,
  pairs: Decoding,
): tf.Tensor1D {
  const width = rowStates.shape[1] ?? 0;
  const [u, v] = [lookup(rowStates, pairs.rows), lookup(columnStates, pairs.columns)];
  const w = diagonals && lookup(diagonals, pairs.relations);
  const left = w ? u.mul(w) : u;
  if (!matrices) return left.mul(v).sum(1);
  const used = usedMatrices(matrices, pairs.symmetric);
  const turned =
    matrices.shape[0] === 1
      ? tf.matMul(left, used.reshape([width, width]))
      : tf
          .matMul(
            left.expandDims(1),
            lookup(used.reshape([-1, width * width]), pairs.relations).reshape([-1, width, width]),
          )
          .reshape([-1, width]);
  return turned.mul(w ? v.mul(w) : v).sum(1);
}

/** [E] logits. Pairs in order of relation are quickest. */
export function linkScores(
  rowStates: tf.Tensor,
  columnStates: tf.Tensor,
  pairs: Pairs,
  decoder: LinkDecoder,
): tf.Tensor1D {
  const { relationCount, diagonals, matrices, symmetric } = decoder;
  const width = rowStates.shape[1] ?? 0;
  requireShape('The row states', rowStates, [rowStates.shape[0], width]);
  requireShape('The column states', columnStates, [columnStates.shape[0], width]);
  if (diagonals) requireShape('The diagonals', diagonals, [relationCount, width]);
  if (matrices)
    requireShape('The matrices', matrices, [matrices.shape[0] === 1 ? 1 : relationCount, width, width]);
  const { relations, rows, columns } = pairs;
  const job = { relations, rows, columns, relationCount, symmetric };
  return run(LinkScores, { rowStates, columnStates, diagonals, matrices }, job).output as tf.Tensor1D;
}
