// The native kernels against the portable forms. eval/src/decagon/network.test.ts holds both to PyTorch.
import * as tf from '@tensorflow/tfjs';
import { expect, test } from 'vitest';
import { loadVariant } from '../native/addon.js';
import { backends, expectAgreement, noise, toTensor, trace, use, variants } from '../testing/backends.js';
import { graphConvolution } from './graph-convolution.js';
import { linkLoss } from './link-loss.js';
import { linkScores } from './link-scores.js';
import { sumOfUnitRows } from './unit-rows.js';

const picks = (count, limit, seed) =>
  Int32Array.from(noise([count], seed).values, (x) => Math.abs(x) * limit);

function patternOf(rowCount, rows, columns) {
  const order = [...rows.keys()].sort((a, b) => rows[a] - rows[b]);
  const offsets = new Int32Array(rowCount + 1);
  for (const row of rows) offsets[row + 1]++;
  for (let row = 0; row < rowCount; row++) offsets[row + 1] += offsets[row];
  return { offsets, columns: Int32Array.from(order, (i) => columns[i]) };
}

function groupOf(relations, targets, sources, edges) {
  const [r, t, s] = [relations, targets, sources].map((limit, seed) => picks(edges, limit, seed));
  return {
    relations,
    byTarget: patternOf(
      relations * targets,
      t.map((row, i) => r[i] * targets + row),
      s,
    ),
    bySource: patternOf(
      relations * sources,
      s.map((row, i) => r[i] * sources + row),
      t,
    ),
    targetScales: noise([relations, targets], 5).values,
    sourceScales: noise([relations, sources], 6).values,
  };
}

// One relation on the pool, a few in turn, and many in lanes; widths of every tile and of none.
const shapes = [
  { relations: 1, targets: 40, sources: 30, edges: 700, inputs: 19, width: 107 },
  { relations: 3, targets: 5, sources: 1, edges: 4, inputs: 1, width: 3 },
  { relations: 14, targets: 13, sources: 17, edges: 1200, inputs: 16, width: 40 },
  { relations: 7, targets: 4, sources: 6, edges: 0, inputs: 5, width: 8 },
];

test.each(shapes.flatMap((shape) => ['identity', 'dense', 'features'].map((input) => ({ input, ...shape }))))(
  'convolves $relations relations over $input inputs',
  async ({ input, relations, targets, sources, edges, inputs, width }) => {
    const group = groupOf(relations, targets, sources, edges);
    const ones = [...new Set(picks(3 * sources, sources * inputs, 7))];
    const [nodes, columns] = [ones.map((at) => Math.floor(at / inputs)), ones.map((at) => at % inputs)];
    const features = {
      byNode: patternOf(sources, nodes, columns),
      byFeature: patternOf(inputs, columns, nodes),
    };
    const arrays = [noise([relations, input === 'identity' ? sources : inputs, width], 1)];
    if (input === 'dense') arrays.push(noise([sources, inputs], 2));
    const convolve = (rate) => (weights, dense) =>
      graphConvolution(group, weights, input === 'features' ? features : dense, { rate, seed: 11 });
    await expectAgreement(() => [0, 0.4].flatMap((rate) => trace(convolve(rate), arrays)));
  },
);

test('each relation has a dropout mask of its own, which takes whole rows of identity inputs', async () => {
  await use(variants[0]);
  const [relations, nodes] = [2, 400];
  const offsets = new Int32Array(relations * nodes + 1).map((_, row) => row);
  const loops = { offsets, columns: offsets.slice(0, -1).map((row) => row % nodes) };
  const scales = new Float32Array(relations * nodes).fill(1);
  const group = { relations, byTarget: loops, bySource: loops, targetScales: scales, sourceScales: scales };
  const weights = tf.stack([tf.fill([nodes, 3], 1), tf.fill([nodes, 3], 10)]);
  const rows = graphConvolution(group, weights, undefined, { rate: 0.5, seed: 3 }).arraySync();
  expect(new Set(rows.map(String))).toEqual(new Set([0, 2, 20, 22].map((sum) => `${sum},${sum},${sum}`)));
});

test.each([
  [1, 3, 1, false],
  [3, 700, 37, true],
  [2, 9, 16, false],
])('sums %i groups of unit rows [%i, %i]', async (count, rows, width, relu) => {
  const groups = Array.from({ length: count }, (_, seed) => noise([rows, width], seed));
  await expectAgreement(() => trace((...tensors) => sumOfUnitRows(tensors, relu), groups));
});

test.each(backends)('on %s a row of zeros stays zero and passes no gradient', async (backend) => {
  await use(backend);
  const [output, gradient] = trace(
    (x) => sumOfUnitRows([x], false),
    [{ shape: [2, 2], values: [0, 0, 3, 4] }],
  );
  expect([...output]).toEqual([0, 0, expect.closeTo(0.6), expect.closeTo(0.8)]);
  expect([...gradient.subarray(0, 2)].map(Math.abs)).toEqual([0, 0]);
});

const decoders = { 'inner product': [0, 0], DistMult: [1, 0], bilinear: [0, 5], DEDICOM: [1, 1] };
test.each(Object.keys(decoders))('scores pairs by %s', async (name) => {
  const [hasDiagonals, matrixCount] = decoders[name];
  for (const [count, width, symmetric] of [
    [1, 1, false],
    [50, 11, true],
    [900, 17, false],
  ]) {
    const pairs = { relations: picks(count, 5, 1), rows: picks(count, 13, 2), columns: picks(count, 9, 3) };
    if (count > 50) pairs.relations.sort();
    const shapes = [
      [13, width],
      [9, width],
      hasDiagonals && [5, width],
      matrixCount && [matrixCount, width, width],
    ];
    const score = (rows, columns, ...parts) =>
      linkScores(rows, columns, pairs, {
        relationCount: 5,
        symmetric,
        diagonals: hasDiagonals ? parts[0] : undefined,
        matrices: matrixCount ? parts.at(-1) : undefined,
      });
    await expectAgreement(() =>
      trace(
        score,
        shapes.filter(Boolean).map((shape, seed) => noise(shape, seed)),
      ),
    );
  }
});

test.each([undefined, 0.1])('gives the loss with margin %s, for logits of any size', async (margin) => {
  const cases = [noise([2], 1), noise([1502], 2, 5), noise([10], 3, 200)];
  await expectAgreement(() => cases.flatMap((scores) => trace((x) => linkLoss(x, margin), [scores])));
});

test.each(variants)('%s refuses indices and arrays that would reach outside memory', async (variant) => {
  await use(variant);
  const group = groupOf(2, 4, 5, 9);
  const convolve = (byTarget) => () =>
    graphConvolution({ ...group, byTarget }, toTensor(noise([2, 5, 3], 1)));
  const { offsets, columns } = group.byTarget;
  expect(convolve({ offsets, columns: columns.with(8, 5) })).toThrow(/out of range/);
  expect(convolve({ offsets, columns: columns.with(0, -1) })).toThrow(/out of range/);
  expect(convolve({ offsets, columns: columns.subarray(1) })).toThrow(/too short/);
  expect(convolve({ offsets: offsets.with(1, 99), columns })).toThrow(/must rise/);
  const [states, zero] = [toTensor(noise([4, 3], 1)), Int32Array.of(0)];
  const pairs = { relations: zero, rows: zero, columns: Int32Array.of(4) };
  expect(() => linkScores(states, states, pairs, { relationCount: 1, symmetric: false })).toThrow(
    /out of range/,
  );
  expect(() => loadVariant(variant).logisticLinkLoss(2, new Float32Array(3), 1, new Float32Array(4))).toThrow(
    /too short/,
  );
});
