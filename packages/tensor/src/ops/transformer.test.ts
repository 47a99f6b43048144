import * as tf from '@tensorflow/tfjs';
import { describe, expect, test } from 'vitest';
import { cachedAttentionCase } from '../comparison/cases.js';
import { positionsOf } from '../comparison/inputs.js';
import { backends, expectAgreement, expectClose, noise, toTensor, trace, use } from '../testing/backends.js';
import {
  causalAttention,
  dropout,
  linearCrossEntropy,
  lookup,
  rmsNorm,
  rotaryTurns,
  swiglu,
} from '../index.js';

describe('the kernels agree with the portable forms', () => {
  test.each([
    // B, Q, T, H, K, h, dropout, size of the inputs
    [2, 19, 19, 4, 2, 6, 0, 1],
    [1, 150, 150, 4, 2, 8, 0, 6],
    [3, 33, 33, 2, 2, 24, 0.3, 1],
    [1, 1, 131, 3, 1, 16, 0, 1],
    [2, 5, 140, 2, 1, 2, 0.1, 1],
    [1, 1, 1, 1, 1, 2, 0, 1],
  ])('attention %j %j %j %j %j %j', (B, Q, T, H, K, h, rate, scale) => {
    const options = { sequences: B, heads: H, turns: rotaryTurns(T + 3, h), dropout: { rate, seed: 7 } };
    const inputs = [
      noise([B * Q, H * h], 1, scale),
      noise([B * T, K * h], 2, scale),
      noise([B * T, K * h], 3),
    ];
    return expectAgreement(() => trace((q, k, v) => causalAttention(q, k, v, options), inputs));
  });

  test.each([
    // B, Q, T, documents, window
    [2, 37, 37, [1, 1, 30, 5, 37], undefined],
    [1, 12, 170, [165, 5], undefined],
    [1, 60, 70, [45, 25], 9],
    [1, 3, 50, undefined, 1],
  ])('attention %j %j %j in documents of %j and a window of %j', (B, Q, T, documents, window) => {
    const positions = documents && positionsOf(documents);
    const options = {
      sequences: B,
      heads: 2,
      turns: rotaryTurns(T, 4),
      dropout: { rate: 0.2, seed: 7 },
      positions,
      window,
    };
    const inputs = [noise([B * Q, 8], 1, 3), noise([B * T, 4], 2, 3), noise([B * T, 4], 3)];
    return expectAgreement(() => trace((q, k, v) => causalAttention(q, k, v, options), inputs));
  });

  test.each([undefined, 66])('attention from a cache, in a window of %j', (window) => {
    const compute = cachedAttentionCase([4, 2, 10], [1, 2, 1, 66, 1], window);
    return expectAgreement(() => tf.tidy(() => compute().map((tensor) => tensor.dataSync())));
  });

  test.each([
    [1, 1],
    [7, 13],
    [700, 70],
  ])('RMSNorm, SwiGLU and dropout on %j x %j', (rows, width) => {
    const [x, y] = [noise([rows, width], 1, 8), noise([rows, width], 2)];
    return expectAgreement(() => [
      ...trace((input, gain) => rmsNorm(input, gain), [x, noise([width], 3)]),
      ...trace(swiglu, [x, y]),
      ...trace((input) => dropout(input, { rate: 0.25, seed: 2 ** 32 - 1 }), [x]),
    ]);
  });

  test('lookup, with ids that repeat and rows that are not used', () => {
    const ids = Int32Array.from({ length: 900 }, (_, i) => (i * i) % 4001);
    return expectAgreement(() => trace((table) => lookup(table, ids), [noise([4001, 21], 1)]));
  });

  test.each([1, -0.3])('the head with its loss, over several slices, times %j', (factor) => {
    const labels = Int32Array.from({ length: 1100 }, (_, i) => (i % 9 === 0 ? -100 : (i * 7) % 37));
    const inputs = [noise([1100, 10], 1, 3), noise([37, 10], 2, 3)];
    const loss = (x, w) => linearCrossEntropy(x, w, labels);
    // The gradients of a mean are small, so they are compared as those of the sum.
    const summed = (arrays) => arrays.map((values) => values.map((value) => value * 1100));
    return expectAgreement(() => summed(trace(loss, inputs, () => ({ shape: [], values: [factor] }))));
  });
});

describe.each(backends)('on %s', (backend) => {
  test('a later token changes no bit of an earlier output', async () => {
    await use(backend);
    const attend = (late) =>
      tf.tidy(() => {
        const x = noise([40, 8], 1);
        x.values.fill(late, 21 * 8);
        const rows = toTensor(x);
        return causalAttention(rows, rows, rows, {
          sequences: 1,
          heads: 1,
          turns: rotaryTurns(40, 8),
        }).dataSync();
      });
    expectClose([attend(1e4).slice(0, 21 * 8)], [attend(0).slice(0, 21 * 8)], Number.MIN_VALUE);
  });

  test('a document changes no bit of the others, which are as they are alone', async () => {
    await use(backend);
    const attend = (x, lengths) =>
      tf.tidy(() => {
        const rows = tf.tensor(x.slice(), [x.length / 8, 8]);
        const options = {
          sequences: 1,
          heads: 2,
          turns: rotaryTurns(50, 4),
          positions: lengths && positionsOf(lengths),
        };
        return causalAttention(rows, rows, rows, options).dataSync();
      });
    const others = (values) => [values.slice(0, 11 * 8), values.slice(37 * 8)];
    const { values } = noise([50, 8], 1);
    const packed = others(attend(values, [11, 26, 13]));
    expect(others(attend(values.slice().fill(1e4, 11 * 8, 37 * 8), [11, 26, 13]))).toEqual(packed);
    expectClose(
      packed,
      others(values).map((document) => attend(document)),
      1e-6,
    );
  });

  test('with no scored token, the loss and its gradients are zero', async () => {
    await use(backend);
    const loss = (x, w) => linearCrossEntropy(x, w, new Int32Array(40).fill(-100));
    const results = trace(loss, [noise([40, 9], 1), noise([50, 9], 2)]);
    expect(new Set(results.flatMap((values) => [...values].map(Math.abs)))).toEqual(new Set([0]));
  });

  test('dropout drops its share, keeps the mean, and differs by seed', async () => {
    await use(backend);
    const [a, b] = [1, 2].map((seed) =>
      tf.tidy(() => dropout(tf.ones([40_000]), { rate: 0.2, seed }).dataSync()),
    );
    expect(new Set(a)).toEqual(new Set([0, 1.25]));
    expect(a.filter((value) => value === 0).length / a.length).toBeCloseTo(0.2, 1.8);
    expect(a.filter((value, i) => value + b[i] === 0).length / a.length).toBeCloseTo(0.04, 2);
  });

  test('sizes and ids that do not fit are refused', async () => {
    await use(backend);
    tf.tidy(() => {
      const [q, k] = [tf.ones([4, 12]), tf.ones([4, 8])];
      expect(() => causalAttention(q, k, k, { sequences: 1, heads: 3, turns: rotaryTurns(4, 4) })).toThrow(
        'cannot have',
      );
      expect(() => causalAttention(k, k, k, { sequences: 1, heads: 2, turns: rotaryTurns(3, 4) })).toThrow(
        'too short',
      );
      const attend = (more) => () =>
        causalAttention(k, k, k, { sequences: 2, heads: 2, turns: rotaryTurns(2, 4), ...more });
      expect(attend({ positions: Int32Array.of(0, 1, 2, 3) })).toThrow('token 2 cannot be at 2');
      expect(attend({ positions: Int32Array.of(0, 1) })).toThrow('2 positions for 4 keys');
      expect(attend({ window: 0 })).toThrow('A window must be');
      expect(() => lookup(q, Int32Array.of(4))).toThrow('Id 4');
      expect(() => linearCrossEntropy(k, k, Int32Array.of(0, 1, 2, 4))).toThrow('Label 4');
    });
  });
});
