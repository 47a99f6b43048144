// A thread takes one query and meets its keys one by one with a running softmax, so no score is stored. Backwards, a
// thread takes one query and then one key. Neighbouring threads are of one head, and so read the same rows together.
// B sequences, Q queries and T keys in each, H query heads, K key heads, W values in a head.
import type * as tf from '@tensorflow/tfjs';
import { Attention, type AttentionLayout } from '../../../ops/attention.js';
import { CachedAttention } from '../../../ops/cached-attention.js';
import { sizeOf, withScratch } from '../../backend.js';
import { type GpuBackend, kernel } from '../backend.js';
import { Constant, KEPT, type Shader } from '../shader.js';

/** Needs `p.T`, and `positions` to be read where there are documents. */
const positionOf = ({ documents }: AttentionLayout): string =>
  `fn positionOf(b: i32, t: i32) -> i32 { return ${documents ? 'positions[b * p.T + t]' : 't'}; }`;

/**
 * Rotates rows [B * length, heads * W] in the last `length` places, or back with a direction of -1. They are written
 * from `firstRow` on.
 */
function turn(
  backend: GpuBackend,
  rows: tf.TensorInfo,
  turned: tf.TensorInfo,
  layout: AttentionLayout,
  direction: number,
  firstRow = 0,
): void {
  const [[sequences, , T, , , width], [count, rowWidth]] = [layout.sizes, rows.shape];
  backend.forEach(sizeOf(rows) / 2, {
    read: { rows, turns: new Constant(layout.turns), positions: layout.documents?.positions },
    write: { turned },
    ints: { T, width, length: count / sequences, rowWidth, start: firstRow * rowWidth },
    floats: { direction },
    declarations: positionOf(layout),
    body: `
      let at = 2 * index;
      let row = at / p.rowWidth;
      let pair = positionOf(row / p.length, p.T - p.length + row % p.length) * p.width + at % p.width;
      let cosine = turns[pair];
      let sine = turns[pair + 1] * p.direction;
      turned[p.start + at] = rows[at] * cosine - rows[at + 1] * sine;
      turned[p.start + at + 1] = rows[at] * sine + rows[at + 1] * cosine;`,
  });
}

const each = (statement: string): string => `for (var i = 0; i < W; i++) { ${statement} }`;

function common(layout: AttentionLayout): Partial<Shader> {
  const [{ window, rate, seed }, [, Q, T, H, K, width]] = [layout, layout.sizes];
  return {
    ints: { Q, T, H, K, window, seed },
    floats: { rate, scale: 1 / Math.sqrt(width) },
    declarations: `
      const W = ${width};
      ${KEPT}
      ${positionOf(layout)}
      fn firstKeyOf(b: i32, t: i32) -> i32 { return t - min(positionOf(b, t), p.window - 1); }
      fn queryAt(b: i32, head: i32, q: i32) -> i32 { return ((b * p.Q + q) * p.H + head) * W; }
      fn keyAt(b: i32, keyHead: i32, t: i32) -> i32 { return ((b * p.T + t) * p.K + keyHead) * W; }
      fn keptFor(b: i32, head: i32, q: i32, t: i32) -> f32 { return kept(((b * p.H + head) * p.T + t) * p.Q + q); }`,
  };
}

/** `index` runs over [B, H, Q]. */
const OWN_QUERY = `
  let q = index % p.Q;
  let head = index / p.Q % p.H;
  let b = index / (p.Q * p.H);
  let at = queryAt(b, head, q);
  var own: array<f32, W>;
  var sums: array<f32, W>;
  ${each('own[i] = query[at + i] * p.scale;')}`;

const eachKey = (statements: string): string => `
  for (var t = firstKeyOf(b, p.T - p.Q + q); t <= p.T - p.Q + q; t++) {
    let other = keyAt(b, head / (p.H / p.K), t);
    var score = 0.0;
    ${each('score += own[i] * key[other + i];')}
    ${statements}
  }`;

const FORWARD = `${OWN_QUERY}
  var top = -3.4e38;
  var total = 0.0;
  ${eachKey(`
    let higher = max(top, score);
    let shrink = exp(max(top - higher, -100));
    let weight = exp(score - higher);
    let used = weight * keptFor(b, head, q, t);
    total = total * shrink + weight;
    top = higher;
    ${each('sums[i] = sums[i] * shrink + used * value[other + i];')}`)}
  logSums[index] = top + log(total);
  ${each('output[at + i] = sums[i] / total;')}`;

/** For each query its logSum, and its output times that one's gradient: in one array, as a shader may bind only eight. */
const FOR_TOTALS = `
  let at = queryAt(index / (p.Q * p.H), index / p.Q % p.H, index % p.Q);
  var mean = 0.0;
  ${each('mean += outputGradient[at + i] * output[at + i];')}
  totals[2 * index] = logSums[index];
  totals[2 * index + 1] = mean;`;

const FOR_QUERIES = `${OWN_QUERY}
  var gradient: array<f32, W>;
  ${each('gradient[i] = outputGradient[at + i];')}
  ${eachKey(`
    var pull = 0.0;
    ${each('pull += gradient[i] * value[other + i];')}
    let slope = exp(score - totals[2 * index]) * (pull * keptFor(b, head, q, t) - totals[2 * index + 1]);
    ${each('sums[i] += slope * key[other + i];')}`)}
  ${each('queryGradient[at + i] = sums[i] * p.scale;')}`;

/** `index` runs over [B, K, T]. */
const FOR_KEYS = `
  let t = index % p.T;
  let keyHead = index / p.T % p.K;
  let b = index / (p.T * p.K);
  let at = keyAt(b, keyHead, t);
  var own: array<vec2f, W>;
  var sums: array<vec2f, W>;
  ${each('own[i] = vec2f(key[at + i] * p.scale, value[at + i]);')}
  // The last token that sees this key.
  var last = t;
  for (var step = 1 << firstLeadingBit(u32(p.T)); step > 0; step /= 2) {
    if (last + step < p.T && firstKeyOf(b, last + step) <= t) { last += step; }
  }
  for (var head = keyHead * p.H / p.K; head < (keyHead + 1) * p.H / p.K; head++) {
    for (var q = last - (p.T - p.Q); q >= max(0, t - (p.T - p.Q)); q--) {
      let other = queryAt(b, head, q);
      let row = (b * p.H + head) * p.Q + q;
      // The score, and the pull of the output's gradient on this value.
      var products = vec2f();
      ${each('products += own[i] * vec2f(query[other + i], outputGradient[other + i]);')}
      let factor = keptFor(b, head, q, t);
      let slopes = exp(products.x - totals[2 * row]) * vec2f(products.y * factor - totals[2 * row + 1], factor);
      ${each('sums[i] += slopes * vec2f(query[other + i], outputGradient[other + i]);')}
    }
  }
  ${each('keyGradient[at + i] = sums[i].x * p.scale; valueGradient[at + i] = sums[i].y;')}`;

/** Calls `work` with the rotated queries and keys. */
function withTurned(
  backend: GpuBackend,
  inputs: readonly tf.TensorInfo[],
  layout: AttentionLayout,
  work: (read: Shader['read']) => void,
): void {
  withScratch(backend, [inputs[0].shape, inputs[1].shape], (query, key) => {
    [query, key].forEach((turned, i) => turn(backend, inputs[i], turned, layout, 1));
    work({ query, key, value: inputs[2], positions: layout.documents?.positions });
  });
}

export const attentionKernels = [
  kernel(Attention, {
    forward(backend, { query, key, value, output, logSums }, layout) {
      const [B, Q, , H] = layout.sizes;
      withTurned(backend, [query, key, value], layout, (read) =>
        backend.forEach(B * H * Q, { ...common(layout), read, write: { output, logSums }, body: FORWARD }),
      );
    },

    backward(backend, { query, key, value, output, logSums }, layout, { outputGradient, gradients }) {
      const [B, Q, T, H, K] = layout.sizes;
      withTurned(backend, [query, key, value], layout, (turned) =>
        withScratch(
          backend,
          [query.shape, key.shape, [B * H * Q, 2]],
          (queryGradient, keyGradient, totals) => {
            backend.forEach(B * H * Q, {
              ...common(layout),
              read: { logSums, output, outputGradient, positions: layout.documents?.positions },
              write: { totals },
              body: FOR_TOTALS,
            });
            const read = { ...turned, totals, outputGradient };
            backend.forEach(B * H * Q, {
              ...common(layout),
              read,
              write: { queryGradient },
              body: FOR_QUERIES,
            });
            backend.forEach(B * K * T, {
              ...common(layout),
              read,
              write: { keyGradient, valueGradient: gradients.value },
              body: FOR_KEYS,
            });
            turn(backend, queryGradient, gradients.query, layout, -1);
            turn(backend, keyGradient, gradients.key, layout, -1);
          },
        ),
      );
    },
  }),

  kernel(CachedAttention, {
    forward(backend, { query, key, value, output, logSums }, { keys, values, layout }) {
      const [, Q, T, H] = layout.sizes;
      turn(backend, key, keys, layout, 1, T - Q);
      backend.forEach(sizeOf(value), {
        read: { value },
        write: { values },
        ints: { start: (T - Q) * value.shape[1] },
        body: 'values[p.start + index] = value[index];',
      });
      withScratch(backend, [query.shape], (turned) => {
        turn(backend, query, turned, layout, 1);
        const read = { query: turned, key: keys, value: values };
        backend.forEach(H * Q, { ...common(layout), read, write: { output, logSums }, body: FORWARD });
      });
    },
  }),
];
