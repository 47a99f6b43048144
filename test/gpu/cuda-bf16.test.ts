// The kernels on tensor cores, on the stand-in as an H100, beside the same operations on operands rounded to bf16.
import {
  causalAttention,
  conv2d,
  linear,
  linearCrossEntropy,
  rotaryTurns,
  useDevice,
} from '@millrace/tensor';
import {
  BF16_CASES,
  compareWithCpu,
  isBf16Module,
  moduleNames,
  readPtx,
  withPrecision,
} from '@millrace/tensor/internal';
import * as tf from '@tensorflow/tfjs';
import { expect, test } from 'vitest';
import { drawn, posing } from '#support/cuda.js';
import { scratch } from '#support/scratch.js';
import { kernelsIn } from '../../packages/tensor/dist/backends/cuda/modules.js';
import { labelsOf, noise, numbers } from '../../packages/tensor/dist/comparison/inputs.js';
import { dropoutFactors } from '../../packages/tensor/dist/ops/dropout.js';
import { addLinear } from '../../packages/tensor/dist/ops/projections.js';
import { currentPrecision } from '../../packages/tensor/dist/precision.js';
import { takeCounters } from '../../tools/dist/cuda/stand-in.js';
import { prepareCase } from '../../tools/dist/gpu/models.js';

Object.assign(process.env, posing({ CAPABILITY: 9, COUNT: 1 }, { MILLRACE_CUDA_POOL: '0' }).env);

/** The most that rounding to bf16 changes a value, relative to it. */
const UNIT = 2 ** -8;
const word = new Uint32Array(1);
const float = new Float32Array(word.buffer);

function rounded(value) {
  float[0] = value;
  word[0] = (word[0] + 0x7fff + ((word[0] >> 16) & 1)) & 0xffff0000;
  return float[0];
}

/** The card gets it as it is, and the CPU, which computes in float32, gets it rounded. */
function operand(shape, key) {
  const values = numbers(tf.util.sizeFromShape(shape), key);
  return tf.tensor(currentPrecision() === 'bf16' ? values : values.map(rounded), shape);
}

/** For `operation(input, weight, added)`. What is added is never rounded, nor are the terms of its gradient. */
const layerCase = (shapes, operation) => () => {
  const inputs = [operand(shapes[0], 'input'), operand(shapes[1], 'weight'), noise(shapes[2])];
  const output = operation(...inputs);
  const [forOperands, forAdded] = [operand, noise].map((draw) =>
    tf.grads(operation)(inputs, draw(output.shape, 'seed')),
  );
  return [output, forOperands[0], forOperands[1], forAdded[2]];
};

const linearCase = ([rows, inputs, outputs], activation) =>
  layerCase([[rows, inputs], [outputs, inputs], [outputs]], (x, w, bias) =>
    linear(x, w, { bias, activation }),
  );

const productCase =
  ([batches, m, n, k], transposesA, transposesB) =>
  () => [
    tf.matMul(
      operand(transposesA ? [batches, k, m] : [batches, m, k], 'a'),
      operand(transposesB ? [batches, n, k] : [batches, k, n], 'b'),
      transposesA,
      transposesB,
    ),
  ];

async function expectAgreement(cases) {
  const results = await compareWithCpu('cuda', cases, 'bf16');
  expect(results.length).toBeGreaterThan(0);
  expect(results.filter(({ error, tolerance }) => !(error < tolerance))).toEqual([]);
}

test('the cases of "setup cuda" agree, and launch every kernel', async () => {
  await expectAgreement(BF16_CASES);
  const names = moduleNames()
    .filter(isBf16Module)
    .flatMap((module) => [...kernelsIn(readPtx(module)).keys()]);
  expect(Object.keys(takeCounters().kernels)).toEqual(expect.arrayContaining(names));
});

const SIZES = [1, 2, 7, 10, 16, 33, 64, 65, 172];

// prettier-ignore
test.each(Object.entries({
  linear: [16, (among) => linearCase([among(...SIZES, 700), among(...SIZES, 300), among(...SIZES)], among('none', 'relu'))],
  residual: [4, (among) => {
    const [rows, inputs, outputs] = [among(...SIZES), among(...SIZES, 300), among(7, 64, 172)];
    return layerCase([[rows, inputs], [outputs, inputs], [rows, outputs]], (x, w, residual) => addLinear(residual, x, w));
  }],
  batches: [16, (among) => productCase([among(1, 3), among(...SIZES), among(...SIZES), among(...SIZES, 515)], among(true, false), among(true, false))],
  convolution: [10, (among) => {
    const [channels, filters, size] = [among(1, 3, 16), among(1, 7, 32, 66), among(1, 2, 3, 5)];
    const options = { padding: among(0, 1, 2), stride: among(1, 1, 2, 3), pool: among(1, 2), activation: among('none', 'relu') };
    const shapes = [[among(1, 3), among(11, 14), among(11, 17), channels], [filters, channels, size, size], [filters]];
    return layerCase(shapes, (x, w, bias) => conv2d(x, w, { bias, ...options }));
  }],
}))('%s agrees over awkward shapes', (key, [count, make]) => expectAgreement(drawn(count, key, make)));

test('large tiles agree, whole or split, and leave rows that are not whole float4s to small ones', async () => {
  await expectAgreement({
    'a weight gradient and its bias': linearCase([5, 1412, 1284], 'none'),
    split: productCase([1, 772, 1028, 2049], true, false),
    unaligned: productCase([120, 66, 68, 7], false, true),
  });
});

test("the head's loss agrees, and its gradients to the rounding of its slopes", async () => {
  const headCase = (rows, width, classes, part) => () => {
    const { value, grads } = tf.valueAndGrads((x, w) => linearCrossEntropy(x, w, labelsOf(rows, classes)))([
      operand([rows, width], 'input'),
      operand([classes, width], 'weight'),
    ]);
    return part === 'loss' ? [value] : grads;
  };
  await expectAgreement({
    loss: headCase(70, 10, 515, 'loss'),
    gradients: Object.assign(headCase(70, 10, 515), { tolerance: UNIT }),
    'gradients, in slices': Object.assign(headCase(8200, 3, 5), { tolerance: UNIT }),
  });
});

/**
 * Attention and its gradients in float64, on operands that are rotated and then rounded. Each comes with the most that
 * rounding the weights and slopes can change it. `output` is the card's, which its backward pass starts from.
 */
function attentionReference([B, Q, T, H, K, h], [query, key, value, seed], output, turns, kept) {
  const results = [query, query, key, value].map(({ length }) => ({
    values: new Float64Array(length),
    bounds: new Float64Array(length),
  }));
  const dot = (a, b) => a.reduce((sum, own, i) => sum + own * b[i], 0);
  const turned = (row, position, direction) =>
    row.map((own, i) => {
      const [cosine, sine] = turns.subarray(position * h + (i & ~1));
      return own * cosine + direction * (i % 2 ? sine : -sine) * row[i ^ 1];
    });
  const rowOf = (all, at) => Array.from(all.subarray(at, at + h));
  function add({ values, bounds }, at, factor, row) {
    for (let i = 0; i < h; i++) {
      values[at + i] += factor * row[i];
      bounds[at + i] += UNIT * Math.abs(factor * row[i]);
    }
  }
  for (let head = 0; head < B * H; head++) {
    const sequence = Math.floor(head / H);
    const keys = Array.from({ length: T }, (_, t) => {
      const at = ((sequence * T + t) * K + Math.floor(((head % H) * K) / H)) * h;
      return { at, k: turned(rowOf(key, at), t, 1).map(rounded), v: rowOf(value, at).map(rounded) };
    });
    for (let i = 0; i < Q; i++) {
      const [at, position] = [((sequence * Q + i) * H + (head % H)) * h, T - Q + i];
      const [q, g] = [turned(rowOf(query, at), position, 1).map(rounded), rowOf(seed, at).map(rounded)];
      const powers = keys.slice(0, position + 1).map(({ k }) => Math.exp(dot(q, k) / Math.sqrt(h)));
      const [total, expected] = [powers.reduce((a, b) => a + b), dot(g, rowOf(output, at))];
      for (const [t, power] of powers.entries()) {
        const [{ at: keyAt, k, v }, weight, factor] = [keys[t], power / total, kept[(head * T + t) * Q + i]];
        const slope = (weight * (dot(g, v) * factor - expected)) / Math.sqrt(h);
        add(results[0], at, weight * factor, v);
        add(results[1], at, slope, k);
        add(results[2], keyAt, slope, q);
        add(results[3], keyAt, weight * factor, g);
      }
    }
  }
  // The gradients of the query and the key are those of their rotated forms so far.
  const rotated = (all, length, heads) =>
    Array.from({ length: all.length / h }, (_, row) =>
      turned(rowOf(all, row * h), T - length + (Math.floor(row / heads) % length), 1),
    ).flat();
  return {
    results,
    comparable: ([out, forQuery, forKey, forValue]) => [
      out,
      rotated(forQuery, Q, H),
      rotated(forKey, T, K),
      forValue,
    ],
  };
}

// prettier-ignore
test.each([
  [[1, 1, 1, 1, 1, 2], 0], [[2, 37, 37, 4, 2, 8], 0.3], [[2, 130, 130, 2, 1, 12], 0], [[1, 5, 150, 3, 1, 24], 0.1],
  [[2, 65, 66, 3, 3, 48], 0], [[1, 70, 135, 4, 2, 64], 0.3], [[1, 64, 64, 1, 1, 64], 0], [[1, 97, 100, 2, 1, 100], 0.1],
])('attention of %j with dropout of %d is within the rounding of its weights and slopes', async (sizes, rate) => {
  await useDevice({ device: 'cuda' });
  const [B, Q, T, H, K, h] = sizes;
  const [turns, dropout] = [rotaryTurns(T, h), { rate, seed: 3 }];
  const attend = (q, k, v) => causalAttention(q, k, v, { sequences: B, heads: H, turns, dropout });
  const given = [noise([B * Q, H * h], 'q').mul(4), noise([B * T, K * h], 'k'), noise([B * T, K * h], 'v'), noise([B * Q, H * h], 'seed')];
  const inputs = given.slice(0, 3);
  const actual = withPrecision('bf16', () => [attend(...inputs), ...tf.grads(attend)(inputs, given[3])]).map((own) => own.dataSync());
  const kept = dropoutFactors([B * H, T, Q], dropout).dataSync();
  const { results, comparable } = attentionReference(sizes, given.map((own) => own.dataSync()), actual[0], turns, kept);
  for (const [part, own] of comparable(actual).entries()) {
    const { values, bounds } = results[part];
    // The second term is for float32's own rounding.
    expect(values.findIndex((value, i) => !(Math.abs(value - own[i]) <= bounds[i] + 1e-5)), `part ${part}`).toBe(-1);
  }
});

test('split sums give the same bits in whatever order the blocks run', async () => {
  await useDevice({ device: 'cuda' });
  const bits = () => withPrecision('bf16', linearCase([1500, 10, 33], 'none')).map((own) => own.dataSync());
  expect(bits()).toEqual(bits());
});

test('on the widths of a Llama and a classifier, kernels meet few bank conflicts and use most of what they read', async () => {
  await useDevice({ device: 'cuda' });
  const attend = (h) => () => {
    const options = { sequences: 1, heads: 2, turns: rotaryTurns(128, h) };
    return tf.grad((x) => causalAttention(x, x, x, options))(noise([128, 2 * h]));
  };
  const works = [
    linearCase([128, 288, 288], 'none'),
    ...[
      [false, false],
      [false, true],
      [true, false],
    ].map((form) => productCase([30, 256, 256, 32], ...form)),
    layerCase([[1, 14, 14, 32], [64, 32, 3, 3], [64]], (x, w, bias) => conv2d(x, w, { bias, padding: 1 })),
    ...[8, 48, 64, 128].map(attend),
  ];
  takeCounters();
  for (const work of works) withPrecision('bf16', () => tf.tidy(() => void work()));
  const counted = Object.entries(takeCounters().kernels).filter(([name]) => /Bf16|roundHeads/.test(name));
  expect(counted).toHaveLength(22);
  for (const [name, own] of counted) {
    expect(own.sharedWavefronts, name).toBeLessThanOrEqual(1.2 * own.sharedIdealWavefronts);
    expect(own.globalBytesUsed / own.globalSectors / 32, name).toBeGreaterThanOrEqual(0.8);
  }
});

test("a Llama in bf16 follows float32's losses, and resumes to the same bits", async () => {
  const [train, bf16] = [await prepareCase('llama', scratch()), ['--set', 'train.precision=bf16']];
  const expected = await train('cpu', 'cpu', 8);
  await useDevice({ device: 'cuda' });
  takeCounters();
  const whole = await train('whole', 'cuda', 8, ...bf16);
  const errors = whole.map((loss, i) => Math.abs(loss / expected[i] - 1));
  expect(Math.max(...errors)).toBeLessThan(UNIT);
  expect(Object.keys(takeCounters().kernels)).toContain('attention16Bf16');
  await train('stopped', 'cuda', 3, ...bf16);
  expect(await train('stopped', 'cuda', 8)).toEqual(whole);
});
