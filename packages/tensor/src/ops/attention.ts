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

export type Projections = Record<'query' | 'key' | 'value', tf.Tensor>;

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
  const projections = { query, key, value };
  return run(Attention, projections, layoutOf(projections, options)).output as tf.Tensor2D;
}

/** Refuses sizes and options that do not fit together. */
export function layoutOf({ query, key, value }: Projections, options: AttentionOptions): AttentionLayout {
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
  requireTurns(turns, keys, width);
  if (!(window >= 1 && window === Math.floor(window)))
    throw new RangeError(`A window must be a whole number of keys, at least 1, not ${window}.`);
  if (positions && positions.length !== keyRows)
    throw new RangeError(`There are ${positions.length} positions for ${keyRows} keys.`);
  const documents = positions && eachStep({ positions }, () => checkPositions(positions, keys));
  return withDropout({ sizes, turns, window: Math.min(window, keys), documents }, dropout);
}

export function requireTurns(turns: Float32Array, positions: number, headWidth: number): void {
  if (turns.length < positions * headWidth)
    throw new RangeError(`The rotary table is too short for ${positions} positions.`);
}

function checkPositions(positions: Int32Array, length: number): object {
  for (let start = 0; start < positions.length; start += length) {
    for (let i = start, next = 0; i < start + length; next = positions[i++] + 1) {
      if (positions[i] === 0 || positions[i] === next) continue;
      throw new RangeError(
        `Positions count up from 0 in each document and sequence, so token ${i} cannot be at ${positions[i]}.`,
      );
    }
  }
  return {};
}

/** Of the last `length` tokens of each sequence, [B * length]. */
function latestPositions({ sizes: [B, , T], documents }: AttentionLayout, length: number): tf.Tensor {
  const positions = Int32Array.from({ length: B * length }, (_, i) => {
    const place = T - length + (i % length);
    return documents?.positions[Math.floor(i / length) * T + place] ?? place;
  });
  return tf.tensor(positions);
}

function portableAttention({ query, key, value }: Projections, layout: AttentionLayout): tf.Tensor2D {
  const [, Q, T, , , h] = layout.sizes;
  const table = tf.tensor(layout.turns.slice(0, T * h), [T, h]);
  const turnsOf = (length: number): tf.Tensor => tf.gather(table, latestPositions(layout, length));
  return attendRotated({ query: rotated(query, turnsOf(Q)), key: rotated(key, turnsOf(T)), value }, layout);
}

/** In stock operations: rows [N, heads * h] by their own rows of the table, [N, h]. */
export function rotated(rows: tf.Tensor, turns: tf.Tensor): tf.Tensor {
  const inPairs = (tensor: tf.Tensor): tf.Tensor[] =>
    tf.split(tensor.reshape([rows.shape[0], -1, (turns.shape[1] ?? 0) / 2, 2]), 2, 3);
  const [[x, y], [cosine, sine]] = [inPairs(rows), inPairs(turns)];
  return tf.concat([x.mul(cosine).sub(y.mul(sine)), x.mul(sine).add(y.mul(cosine))], 3).reshape(rows.shape);
}

/** In stock operations, for queries and keys that are rotated already. */
export function attendRotated({ query, key, value }: Projections, layout: AttentionLayout): tf.Tensor2D {
  const [B, Q, T, H, K, h] = layout.sizes;
  // The query heads that share a key head are stacked as further rows.
  const byKeyHead = (rows: tf.Tensor, length: number): tf.Tensor =>
    rows
      .reshape([B, length, -1, h])
      .transpose([0, 2, 1, 3])
      .reshape([B * K, -1, h]);
  const scores = tf.matMul(byKeyHead(query, Q), byKeyHead(key, T), false, true);
  const distance = tf
    .range(T - Q, T)
    .reshape([Q, 1])
    .sub(tf.range(0, T));
  const reach = layout.documents
    ? latestPositions(layout, Q)
        .cast('float32')
        .minimum(layout.window - 1)
        .reshape([B, 1, Q, 1])
    : layout.window - 1;
  const isSeen = distance.greaterEqual(0).logicalAnd(distance.lessEqual(reach));
  const mask = tf.where(isSeen, tf.zeros(isSeen.shape), tf.fill(isSeen.shape, -Infinity));
  let weights = scores
    .reshape([B, H, Q, T])
    .mul(1 / Math.sqrt(h))
    .add(mask)
    .reshape([B * H, Q, T])
    .softmax();
  if (layout.rate > 0) weights = weights.mul(dropoutFactors([B * H, T, Q], layout).transpose([0, 2, 1]));
  return tf
    .matMul(weights.reshape([B * K, -1, T]), byKeyHead(value, T))
    .reshape([B, H, Q, h])
    .transpose([0, 2, 1, 3])
    .reshape([B * Q, H * h]);
}
