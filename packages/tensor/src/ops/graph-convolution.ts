// A layer of a relational graph convolution is `sumOfUnitRows` over one `graphConvolution` for each edge group.
// R relations, T targets, S sources, F input width, D output width.
import * as tf from '@tensorflow/tfjs';
import { type Dropout, dropoutFactors, withDropout } from './dropout.js';
import { type Operation, requireShape, run } from './operation.js';
import type { Pattern } from './pattern.js';
import { sparseProduct } from './sparse-product.js';

/** N_r is diag(targetScales_r) A_r diag(sourceScales_r). */
export interface Adjacencies {
  readonly relations: number;
  /** The A_r as R * T rows of sources, and as R * S rows of targets. */
  readonly byTarget: Pattern;
  readonly bySource: Pattern;
  /** [R, T] and [R, S] */
  readonly targetScales: Float32Array;
  readonly sourceScales: Float32Array;
}

/** A 0/1 matrix [S, F], by its rows and by its columns. */
export interface SparseInput {
  readonly byNode: Pattern;
  readonly byFeature: Pattern;
}

export interface Convolving {
  readonly group: Adjacencies;
  readonly targets: number;
  readonly sources: number;
  readonly features?: SparseInput;
  readonly dropout: Dropout;
}

export const GraphConvolution: Operation<{ weights: tf.Tensor; input?: tf.Tensor }, Convolving> = {
  name: 'GraphConvolution',
  outputs: ({ weights }, { targets }) => ({ output: [targets, weights.shape[2] ?? 0] }),
  portable: ({ weights, input }, job) => ({ output: portableConvolution(weights, input, job) }),
};

function eachEntry(
  { offsets, columns }: Pattern,
  visit: (row: number, column: number, entry: number) => void,
): void {
  for (let row = 0; row + 1 < offsets.length; row++)
    for (let entry = offsets[row]; entry < offsets[row + 1]; entry++) visit(row, columns[entry], entry);
}

function denseOf({ byNode }: SparseInput, sources: number, width: number): tf.Tensor {
  const values = new Float32Array(sources * width);
  eachEntry(byNode, (node, feature) => (values[node * width + feature] = 1));
  return tf.tensor(values, [sources, width]);
}

const edgeLists = new WeakMap<Pattern, readonly [from: Int32Array, to: Int32Array]>();

/** Each edge's row among the R * S messages, and among the R * T sums. */
function edgeListOf({
  group: { byTarget },
  targets,
  sources,
}: Convolving): readonly [Int32Array, Int32Array] {
  let list = edgeLists.get(byTarget);
  if (!list) {
    const [from, to] = (list = [byTarget.columns.slice(), byTarget.columns.slice()]);
    eachEntry(byTarget, (row, source, entry) => {
      from[entry] = Math.floor(row / targets) * sources + source;
      to[entry] = row;
    });
    edgeLists.set(byTarget, list);
  }
  return list;
}

function portableConvolution(weights: tf.Tensor, dense: tf.Tensor | undefined, job: Convolving): tf.Tensor2D {
  const { group, targets, sources, features, dropout } = job;
  const [relations, inputWidth, width] = weights.shape;
  const input = features ? denseOf(features, sources, inputWidth) : dense;
  const factors = dropoutFactors([relations, sources, input ? inputWidth : 1], dropout).mul(
    tf.tensor(group.sourceScales, [relations, sources, 1]),
  );
  const messages = input ? tf.matMul(factors.mul(input), weights) : weights.mul(factors); // [R, S, D]
  return sparseProduct(messages.reshape([-1, width]), ...edgeListOf(job), relations * targets)
    .reshape([relations, targets, width])
    .mul(tf.tensor(group.targetScales, [relations, targets, 1]))
    .sum(0);
}

/**
 * [T, D]: the sum over the relations of N_r dropout_r(input) W_r, for weights [R, F, D]. With no input it is the
 * identity, so F is S and dropout takes away whole rows of W_r.
 */
export function graphConvolution(
  group: Adjacencies,
  weights: tf.Tensor,
  input?: tf.Tensor | SparseInput,
  dropout?: Dropout,
): tf.Tensor2D {
  const { relations } = group;
  const [targets, sources] = [group.targetScales.length / relations, group.sourceScales.length / relations];
  const [dense, features] = input instanceof tf.Tensor ? [input, undefined] : [undefined, input];
  const inputWidth = features ? features.byFeature.offsets.length - 1 : (dense?.shape[1] ?? sources);
  requireShape('The weights', weights, [relations, inputWidth, weights.shape[2] ?? 0]);
  if (dense) requireShape('The input', dense, [sources, inputWidth]);
  const job = { group, targets, sources, features, dropout: withDropout({}, dropout) };
  return run(GraphConvolution, { weights, input: dense }, job).output as tf.Tensor2D;
}
