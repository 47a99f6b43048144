import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { scratch, scratchFile } from '#support/scratch.js';
import { defineKind } from '@millrace/core';
import * as tf from '@tensorflow/tfjs';
import { lastValueFrom } from 'rxjs';
import { beforeAll, expect, test } from 'vitest';
import { convert, defineRecipe, evaluate, exportWeights, fit, loadModel } from './index.js';

const points = defineKind({
  name: 'points',
  columns: { x: 'float32', y: 'float32' },
  content: ['x'],
  parseLine: (line) => JSON.parse(line),
});

const definition = {
  name: 'line',
  kind: points,
  defaults: { data: { most_y: 10 }, train: { steps: 150 }, optimizer: { name: 'sgd', lr: 0.5 } },
  presets: { brief: { train: { epochs: 1 } } },
  rows: (rows, { data }) => rows.filter(({ y }) => y <= data.most_y),
  batch: (rows) => ({ xs: rows.map(({ x }) => x), ys: rows.map(({ y }) => y) }),
  model() {
    const slope = tf.tidy(() => tf.variable(tf.randomNormal([])));
    return {
      parameters: new Map([['slope', slope]]),
      score: ({ xs, ys }) => ({ loss: slope.mul(xs).sub(ys).square().mean() }),
    };
  },
};
const line = defineRecipe(definition);
const data = join(scratch(), 'points');
const run = (options, recipe = line) => lastValueFrom(fit(recipe, { data, out: scratch(), ...options }));

beforeAll(async () => {
  // y = 3x, with an outlier in every tenth row.
  const rows = Array.from({ length: 200 }, (_, i) => ({ x: i / 200, y: i % 10 ? (3 * i) / 200 : 1000 }));
  await convert(points, {
    inputs: [scratchFile('p.jsonl', rows.map((row) => JSON.stringify(row)).join('\n'))],
    out: data,
  });
});

test('a model of plain variables learns from the rows that its settings keep, and is released', async () => {
  const { out, step } = await run();
  const tensors = tf.memory().numTensors;
  const model = await loadModel(line, { weights: out, last: true });
  expect([step, model.network.parameters.get('slope').arraySync()]).toEqual([150, expect.closeTo(3, 4)]);
  model.dispose();
  const lossWith = async (most_y) =>
    (await evaluate(line, { weights: out, split: 'all', settings: { data: { most_y } } })).metrics.loss;
  expect([await lossWith(10), (await lossWith(1000)) > 9e4]).toEqual([expect.closeTo(0, 6), true]);
  await expect(lossWith(-1)).rejects.toThrow('has no rows for line');
  expect(tf.memory().numTensors).toBe(tensors);
});

test("initial weights follow the seed, and a preset's length replaces the recipe's", async () => {
  const start = async (seed) => readFileSync((await run({ seed, steps: 0 })).weights);
  const first = await start(1);
  expect([first.equals(await start(1)), first.equals(await start(2))]).toEqual([true, false]);
  expect((await run({ preset: 'brief' })).step).toBeLessThan(7);
});

test('a model that is made after an await has seeded weights too', async () => {
  const late = defineRecipe({ ...definition, model: async () => (await setTimeout(1), definition.model()) });
  const start = async (seed) => readFileSync((await run({ seed, steps: 0 }, late)).weights);
  const first = await start(1);
  expect([first.equals(await start(1)), first.equals(await start(2))]).toEqual([true, false]);
});

test('changed code is no finished run, and its scores are not ranked with the earlier ones', async () => {
  const { out } = await run({ steps: 4 });
  const batch = (rows) => ({ xs: rows.map(({ x }) => x), ys: rows.map(({ y }) => 100 * y) });
  const changed = defineRecipe({ ...definition, batch });
  await expect(run({ out }, changed)).rejects.toThrow('nothing would come of this: the code of line changed');
  const warnings = [];
  await evaluate(changed, { weights: out, log: { info() {}, warn: (text) => warnings.push(text) } });
  expect(warnings).toEqual([expect.stringContaining('has changed since')]);
  expect((await run({ out, steps: 8 }, changed)).bestStep).toBeGreaterThan(4);
});

test('one trained row that is gone is noticed among many that are added', async () => {
  const own = scratch();
  const lines = Array.from({ length: 6000 }, (_, x) => JSON.stringify({ x: x / 6000, y: 0 }));
  const convertFrom = (some) =>
    convert(points, { inputs: [scratchFile('p.jsonl', some.join('\n'))], val, out: own, replace: true });
  const val = [scratchFile('v.jsonl', '{"x":2,"y":0}')];
  await convertFrom(lines.slice(0, 3000));
  const { out } = await run({ data: own, steps: 1 });
  await convertFrom(lines.slice(1));
  await expect(run({ data: own, out, steps: 2 })).rejects.toThrow('it lacks 1 of the rows');
});

test('exported weights keep their data settings', async () => {
  const { out, evaluation } = await run({ steps: 2, settings: { data: { most_y: 1 } } });
  const file = join(scratch(), 'line.safetensors');
  await exportWeights(line, { weights: out, last: true, format: 'safetensors', out: file });
  expect((await evaluate(line, { weights: file, data })).metrics).toEqual(evaluation.metrics);
});

test.each([
  [(loss) => loss, 'must return { loss }'],
  [(loss) => ({ loss, rows: 3 }), 'The rows of line must be a scalar, not a JavaScript number'],
  [(loss) => ({ loss, error: tf.ones([3]) }), 'The error of line must be a scalar, not [3]'],
])('scores that are no scalars are refused: %#', (scoresWith, message) => {
  function model() {
    const { parameters, score } = definition.model();
    return { parameters, score: (batch) => scoresWith(score(batch).loss) };
  }
  return expect(run({}, defineRecipe({ ...definition, model }))).rejects.toThrow(message);
});

test.each([
  [{ name: 'two words' }, 'must be a word'],
  [{ kind: undefined }, 'needs a `kind`'],
  [{ batch: undefined }, 'needs the functions'],
  [{ defaults: { model: { widths: [] } } }, 'model.widths cannot have the default []'],
])('a definition with %j is refused', (change, message) =>
  expect(() => defineRecipe({ ...definition, ...change })).toThrow(message),
);
