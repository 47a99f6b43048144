// Layers whose weight never changes. It is stored in bf16 and has no gradient, and a low-rank adapter may add to it.
import * as tf from '@tensorflow/tfjs';
import { currentBackend } from '../backends/backend.js';
import { ownVariable } from '../variables.js';
import { type Labelled, scoredTokens } from './cross-entropy.js';
import { HeadLoss } from './head-loss.js';
import { linear } from './linear.js';
import { checkedIds, lookup } from './lookup.js';
import { type Operation, requireShape, run } from './operation.js';
import { addLinear } from './projections.js';
import { scaled } from './scale.js';

export interface FrozenMatrix {
  readonly shape: readonly [rows: number, columns: number];
  /** If `isPacked`, [rows, columns / 2]: the bits of each float32 are two bf16, of which the earlier is the low half. */
  readonly stored: tf.Variable;
  readonly isPacked: boolean;
}

function floatsOf(halves: Uint16Array): Float32Array {
  const words = new Uint32Array(halves.length);
  for (let i = 0; i < words.length; i++) words[i] = halves[i] << 16;
  return new Float32Array(words.buffer);
}

/** The matrix in float32, or those of its rows that `ids` name. */
export const Widen: Operation<object, { matrix: FrozenMatrix; chosen?: { ids: Int32Array } }> = {
  name: 'Widen',
  outputs: (_, { matrix: { shape }, chosen }) => ({ output: [chosen?.ids.length ?? shape[0], shape[1]] }),
  portable(_, { matrix: { shape, stored, isPacked }, chosen }) {
    const pairs = isPacked && stored.dataSync<'float32'>();
    const whole = pairs
      ? tf.tensor(floatsOf(new Uint16Array(pairs.buffer, pairs.byteOffset, 2 * pairs.length)), [...shape])
      : stored;
    return { output: chosen ? tf.gather(whole, chosen.ids) : whole.clone() };
  },
};

const widened = (matrix: FrozenMatrix): tf.Tensor => run(Widen, {}, { matrix }).output;

/**
 * From the bits of bf16 values. They are packed where the device has kernels that read them so and the rows are of an
 * even length, and are otherwise the same values in float32. The caller disposes of `stored`.
 */
export function frozenMatrix(halves: Uint16Array, shape: FrozenMatrix['shape']): FrozenMatrix {
  const isPacked = shape[1] % 2 === 0 && currentBackend().kernels?.has(Widen) === true;
  const stored = isPacked
    ? ownVariable(new Float32Array(halves.buffer, halves.byteOffset, halves.length / 2), [
        shape[0],
        shape[1] / 2,
      ])
    : ownVariable(floatsOf(halves), shape);
  stored.trainable = false;
  return { shape, stored, isPacked };
}

/** Adds `up` [outputs, rank] times `down` [rank, inputs] to a weight. */
export interface Adapter {
  readonly down: tf.Tensor;
  readonly up: tf.Tensor;
}

export interface FrozenLayer {
  readonly weight: FrozenMatrix;
  /** It has no gradient either. */
  readonly bias?: tf.Tensor;
  readonly adapter?: Adapter;
}

export interface FrozenLayers {
  /** `adapter` is a place in `downs` and `ups`, or -1. */
  readonly layers: readonly (Omit<FrozenLayer, 'adapter'> & { readonly adapter: number })[];
  readonly scale: number;
}

export const FrozenProjections: Operation<
  { input: tf.Tensor; residual?: tf.Tensor; downs: tf.Tensor[]; ups: tf.Tensor[] },
  FrozenLayers,
  object,
  { output: tf.Tensor[] }
> = {
  name: 'FrozenProjections',
  outputs: ({ input }, { layers }) => ({
    output: layers.map(({ weight }) => [input.shape[0], weight.shape[0]]),
  }),
  portable: ({ input, residual, downs, ups }, { layers, scale }) => ({
    output: layers.map(({ weight, bias, adapter }) => {
      const plain = linear(input, widened(weight), { bias });
      const sum =
        adapter < 0 ? plain : addLinear(plain, linear(input, downs[adapter]).mul(scale), ups[adapter]);
      return residual ? sum.add(residual) : sum;
    }),
  }),
  addend: 'residual',
};

/**
 * `linear(input, weight + scale * up * down, { bias })` for each layer, without forming that weight. A `residual` is
 * added to the output of a single layer that has no bias.
 */
export function frozenProjections(
  input: tf.Tensor,
  given: readonly FrozenLayer[],
  scale: number,
  residual?: tf.Tensor,
): tf.Tensor2D[] {
  const adapters: Adapter[] = [];
  const layers = given.map(({ weight, bias, adapter }) => {
    const [outputs, width] = weight.shape;
    requireShape('The input', input, [input.shape[0], width]);
    if (bias) requireShape('The bias', bias, [outputs]);
    if (residual) requireShape('The residual', residual, [input.shape[0], outputs]);
    if (adapter) requireAdapter(adapter, weight);
    return { weight, bias, adapter: adapter ? adapters.push(adapter) - 1 : -1 };
  });
  const [downs, ups] = [adapters.map(({ down }) => down), adapters.map(({ up }) => up)];
  return run(FrozenProjections, { input, residual, downs, ups }, { layers, scale }).output as tf.Tensor2D[];
}

function requireAdapter({ down, up }: Adapter, { shape: [outputs, width] }: FrozenMatrix): void {
  requireShape("The adapter's first matrix", down, [down.shape[0], width]);
  requireShape("The adapter's second matrix", up, [outputs, down.shape[0]]);
}

/** `lookup(table + up * down, ids)`. */
export function frozenLookup(table: FrozenMatrix, ids: Int32Array, adapter?: Adapter): tf.Tensor2D {
  const rows = run(Widen, {}, { matrix: table, chosen: checkedIds(ids, table.shape[0]) })
    .output as tf.Tensor2D;
  if (!adapter) return rows;
  requireAdapter(adapter, table);
  return addLinear(rows, lookup(adapter.up, ids), adapter.down.transpose());
}

export const FrozenHeadLoss: Operation<
  { input: tf.Tensor; down?: tf.Tensor },
  { weight: FrozenMatrix; up?: tf.Tensor; scored: Labelled },
  { inputGradient?: tf.Tensor; downGradient?: tf.Tensor }
> = {
  name: 'FrozenHeadLoss',
  outputs: () => ({ output: [] }),
  saved: ({ input, down }, _, isRecording) =>
    isRecording ? { inputGradient: input.shape, ...(down && { downGradient: down.shape }) } : {},
  portable: ({ input, down }, { weight, up, scored }) =>
    down && up
      ? run(HeadLoss, { input, weight: addLinear(widened(weight), up, down.transpose()) }, scored)
      : run(HeadLoss, { input, weight: widened(weight) }, Object.assign(scored, { isFrozen: true })),
  gradient: (lossGradient, { inputGradient, downGradient }) => ({
    input: scaled(inputGradient as tf.Tensor, 1, lossGradient),
    down: downGradient && scaled(downGradient, 1, lossGradient),
  }),
};

/** `linearCrossEntropy(input, weight + up * down, labels)`, where `up` is frozen too. */
export function frozenCrossEntropy(
  input: tf.Tensor,
  weight: FrozenMatrix,
  labels: Int32Array,
  adapter?: Adapter,
): tf.Scalar {
  const [classes, width] = weight.shape;
  requireShape('The input', input, [labels.length, width]);
  if (adapter) requireAdapter(adapter, weight);
  const attributes = { weight, up: adapter?.up, scored: scoredTokens(labels, classes) };
  return run(FrozenHeadLoss, { input, down: adapter?.down }, attributes).output as tf.Scalar;
}
