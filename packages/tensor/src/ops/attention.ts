// Causal grouped-query attention with rotary positions.
// B sequences, Q queries and T keys in each, H query heads, K key heads, h values in a head.
import * as tf from '@tensorflow/tfjs';
import { eachStep, unchanging } from '../replay/each-step.js';
import { type Dropout, dropoutFactors, withDropout } from './dropout.js';
import { type Operation, requireShape, run } from './operation.js';

export interface AttentionOptions {
  readonly sequences: number;
  readonly heads: number;
  /** From `rotaryTurns`, for at least T positions. */
  readonly turns: Float32Array;
  /** Of the attention weights. */
  readonly dropout?: Dropout;
  /**
   * [B, T]: each token's place in its document, which is 0 where a document or a sequence starts. A query sees only
   * its own document, and tokens are rotated by these places. Unless given, each sequence is one document.
   */
  readonly positions?: Int32Array;
  /** A query sees at most this many keys: its own and those just before it. */
  readonly window?: number;
}

export interface AttentionLayout extends Dropout {
  readonly sizes: readonly [B: number, Q: number, T: number, H: number, K: number, h: number];
  readonly turns: Float32Array;
  /** At most T. */
  readonly window: number;
  readonly documents?: { readonly positions: Int32Array };
}

type Projections = Record<'query' | 'key' | 'value', tf.Tensor>;

export const Attention: Operation<Projections, AttentionLayout, { logSums: tf.Tensor }> = {
  name: 'Attention',
  outputs: ({ query }) => ({ output: query.shape }),
  saved: (_, { sizes: [B, Q, , H] }) => ({ logSums: [B, H, Q] }),
  portable: (inputs, layout) => ({ output: portableAttention(inputs, layout) }),
};

/**
 * [positions, h]: the cosine and the sine by which each pair of neighbours turns. Angles are float32, as in PyTorch.
 * `divisors` [h / 2] lower the pairs' frequencies.
 */
export function rotaryTurns(
  positions: number,
  headWidth: number,
  base = 10_000,
  divisors?: Float32Array,
): Float32Array {
  const turns = new Float32Array(positions * headWidth);
  for (let i = 0; i < headWidth; i += 2) {
    const unscaled = Math.fround(1 / Math.fround(base ** Math.fround(i / headWidth)));
    const frequency = Math.fround(unscaled / (divisors?.[i / 2] ?? 1));
    for (let position = 0; position < positions; position++) {
      const angle = Math.fround(position * frequency);
      turns[position * headWidth + i] = Math.cos(angle);
      turns[position * headWidth + i + 1] = Math.sin(angle);
    }
  }
  return unchanging(turns);
}

/**
 * Takes query [B * Q, H * h] and key and value [B * T, K * h], none of them rotated, and gives [B * Q, H * h].
 * The queries are those of the last Q positions. Query head j reads key head floor(j / (H / K)).
 */
export function causalAttention(
  query: tf.Tensor,
  key: tf.Tensor,
  value: tf.Tensor,
  options: AttentionOptions,
): tf.Tensor2D {
  const { sequences, heads, turns, dropout, positions, window = Infinity } = options;
  const [[queryRows, queryWidth], [keyRows, keyWidth]] = [query.shape, key.shape];
  requireShape('The query', query, [queryRows, queryWidth]);
  requireShape('The key', key, [keyRows, keyWidth]);
  requireShape('The value', value, key.shape);
  const width = queryWidth / heads;
  const sizes = [
    sequences,
    queryRows / sequences,
    keyRows / sequences,
    heads,
    keyWidth / width,
    width,
  ] as const;
  const [, queries, keys, , keyHeads] = sizes;
  if (
    ![...sizes, heads / keyHeads, width / 2].every((size) => Number.isInteger(size) && size > 0) ||
    queries > keys
  )
    throw new RangeError(`Attention cannot have [B, Q, T, H, K, h] = [${sizes.join(', ')}].`);
  if (turns.length < keys * width)
    throw new RangeError(`The rotary table is too short for ${keys} positions.`);
  if (!(window >= 1 && window === Math.floor(window)))
    throw new RangeError(`A window must be a whole number of keys, not ${window}.`);
  if (positions && positions.length !== keyRows)
    throw new RangeError(`There are ${positions.length} positions for ${keyRows} keys.`);

  const documents = positions && eachStep({ positions }, () => checkPositions(positions, keys));
  const layout = withDropout({ sizes, turns, window: Math.min(window, keys), documents }, dropout);
  return run(Attention, { query, key, value }, layout).output as tf.Tensor2D;
}

function checkPositions(positions: Int32Array, length: number): object {
  for (let i = 0, count = positions.length; i < count; i++) {
    if (positions[i] !== 0 && (i % length === 0 || positions[i] !== positions[i - 1] + 1)) {
      throw new RangeError(
        `Positions count up from 0 in each document and sequence, so token ${i} cannot be at ${positions[i]}.`,
      );
    }
  }
  return {};
}

function portableAttention({ query, key, value }: Projections, layout: AttentionLayout): tf.Tensor2D {
  const [B, Q, T, H, K, h] = layout.sizes;
  const byHead = (rows: tf.Tensor, length: number): tf.Tensor =>
    rows.reshape([B, length, -1, h]).transpose([0, 2, 1, 3]);
  const positions = layout.documents
    ? tf.tensor(layout.documents.positions, [B, T])
    : tf.range(0, T, 1, 'int32').reshape([1, T]);
  const latest = (length: number): tf.Tensor => positions.slice([0, T - length]);
  const table = tf.tensor(layout.turns.slice(0, T * h), [T, h]);
  function rotated(rows: tf.Tensor, length: number): tf.Tensor {
    const pairs = length * (h / 2);
    const [cosine, sine] = tf.split(
      tf.gather(table, latest(length).flatten()).reshape([-1, 1, pairs, 2]),
      2,
      3,
    );
    const [x, y] = tf.split(byHead(rows, length).reshape([B, -1, pairs, 2]), 2, 3);
    return tf.concat([x.mul(cosine).sub(y.mul(sine)), x.mul(sine).add(y.mul(cosine))], 3);
  }
  // The query heads that share a key head are stacked as further rows.
  const byKeyHead = (tensor: tf.Tensor, width: number): tf.Tensor => tensor.reshape([B * K, -1, width]);
  const scores = tf.matMul(byKeyHead(rotated(query, Q), h), byKeyHead(rotated(key, T), h), false, true);
  const distance = tf
    .range(T - Q, T)
    .reshape([Q, 1])
    .sub(tf.range(0, T));
  const reach = latest(Q)
    .cast('float32')
    .minimum(layout.window - 1)
    .reshape([-1, 1, Q, 1]);
  const isSeen = distance.greaterEqual(0).logicalAnd(distance.lessEqual(reach));
  const mask = tf.where(isSeen, tf.zeros(isSeen.shape), tf.fill(isSeen.shape, -Infinity));
  let weights = scores
    .reshape([B, H, Q, T])
    .mul(1 / Math.sqrt(h))
    .add(mask)
    .reshape([B * H, Q, T])
    .softmax();
  if (layout.rate > 0) weights = weights.mul(dropoutFactors([B * H, T, Q], layout).transpose([0, 2, 1]));
  const output = tf.matMul(byKeyHead(weights, T), byKeyHead(byHead(value, T), h));
  return output
    .reshape([B, H, Q, h])
    .transpose([0, 2, 1, 3])
    .reshape([B * Q, H * h]);
}
