// Attention for generation. New keys are rotated once, and written with their values into a cache where it lies.
// Q new tokens, T tokens with those before them, H query heads, K key heads, h values in a head.
import * as tf from '@tensorflow/tfjs';
import { currentBackend } from '../backends/backend.js';
import { eachStep } from '../replay/each-step.js';
import { unshare } from '../variables.js';
import {
  type AttentionLayout,
  type AttentionOptions,
  attendRotated,
  layoutOf,
  type Projections,
  requireTurns,
  rotated,
} from './attention.js';
import { type Operation, requireShape, run } from './operation.js';

/** One layer's rotated keys and its values, [room, K * h]. */
export interface CachedRows {
  readonly keys: tf.Variable;
  readonly values: tf.Variable;
}

export interface CachedLayout extends CachedRows {
  readonly heads: number;
  /** Of the new queries over all T keys. */
  readonly layout: AttentionLayout;
}

export const CachedAttention: Operation<Projections, CachedLayout, { logSums: tf.Tensor }> = {
  name: 'CachedAttention',
  outputs: ({ query }) => ({ output: query.shape }),
  saved: ({ query }, { heads }) => ({ logSums: [heads, query.shape[0]] }),
  portable({ query, key, value }, { keys, values, layout }) {
    const [, Q, T, , , h] = layout.sizes;
    const turns = tf.tensor(layout.turns.slice((T - Q) * h, T * h), [Q, h]);
    // Stock operations cannot write in place.
    function append(cache: tf.Variable, rows: tf.Tensor): tf.Tensor {
      const all = T > Q ? tf.concat([cache.slice(0, T - Q), rows]) : rows;
      cache.assign(withRoom(all, cache.shape[0]));
      return all;
    }
    const [allKeys, allValues] = [append(keys, rotated(key, turns)), append(values, value)];
    return {
      output: attendRotated({ query: rotated(query, turns), key: allKeys, value: allValues }, layout),
    };
  },
};

/** Followed by rows of zeros, up to `room`. */
export function withRoom(rows: tf.Tensor, room: number): tf.Tensor {
  const [count, width = 0] = rows.shape;
  return count === room ? rows : tf.concat([rows, tf.zeros([room - count, width])]);
}

export interface CachedOptions extends Pick<AttentionOptions, 'heads' | 'turns' | 'window'> {
  /** How many rows of the cache are filled. A replayed step asks again. */
  readonly held: () => number;
}

/**
 * `causalAttention` for tokens that follow those in the cache, to which they are added. Takes query [Q, H * h] and key
 * and value [Q, K * h], none of them rotated. It has no gradient.
 */
export function cachedAttention(
  projections: Projections,
  { keys, values }: CachedRows,
  { held, heads, turns, window = Infinity }: CachedOptions,
): tf.Tensor2D {
  const alone = layoutOf(projections, { sequences: 1, heads, turns, window });
  const [[, Q, , H, K, h], [room]] = [alone.sizes, keys.shape];
  requireShape('The key', projections.key, [Q, K * h]);
  for (const rows of [keys, values]) {
    requireShape('The cache', rows, [room, K * h]);
    if (currentBackend().kernels?.has(CachedAttention)) unshare(rows);
  }
  const attributes = eachStep({ keys, values, heads }, (): Pick<CachedLayout, 'layout'> => {
    const T = held() + Q;
    if (T > room) throw new RangeError(`A cache of ${room} rows has no room for ${T} tokens.`);
    requireTurns(turns, T, h);
    return { layout: { ...alone, sizes: [1, Q, T, H, K, h], window: Math.min(window, T) } };
  });
  return run(CachedAttention, projections, attributes).output as tf.Tensor2D;
}
