// The default model of a table, on simulated orders whose rare frauds show in their hour, words and zip code.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratch, scratchFile } from '#support/scratch.js';
import { randomFor } from '@millrace/core';
import { convertTable } from '@millrace/ingest';
import { Classifier, classifierToOnnx, readWeightsFile } from '@millrace/models';
import { classifier, evaluate, exportWeights, fit, loadModel } from '@millrace/recipes';
import ort from 'onnxruntime-node';
import { lastValueFrom, tap } from 'rxjs';
import { expect, test } from 'vitest';

const WORDS = 'late parcel thanks gift colour size great shop box price urgent'.split(' ');
const [ZIPS, DAY] = [['01067', '20095', '04109', '50667', '80331', '10115'], 86_400_000];

function order(i) {
  const random = randomFor('order', i);
  const joined = Date.UTC(2023, 0, 1 + random.below(300));
  const at = joined + DAY * random.below(60) + 60_000 * random.below(1440);
  const [zip, note] = [ZIPS[random.below(6)], [0, 1, 2].map(() => WORDS[random.below(11)]).join(' ')];
  const signs = [at % DAY < DAY / 6, zip === '04109', note.includes('urgent')].filter(Boolean).length;
  const fraud = random.float() < [0.003, 0.08, 0.4, 0.9][signs] ? 'yes' : 'no';
  const amount = i % 9 ? Math.exp(8 * random.float()).toFixed(2) : '';
  const written = (time, length) => new Date(time).toJSON().slice(0, length);
  return {
    order_id: `A${i}`,
    joined: i % 7 ? written(joined, 10) : '',
    at: written(at, 16),
    amount,
    zip,
    note,
    fraud,
  };
}

const orders = Array.from({ length: 1800 }, (_, i) => order(i));
const fileOf = (rows) =>
  scratchFile('orders.csv', [Object.keys(rows[0]), ...rows.map(Object.values)].join('\n'));
const [fresh, data, run] = [orders.slice(1200), scratch(), scratch()];
const freshFile = fileOf(fresh);
const settings = { train: { epochs: 3, val_every: 10 }, model: { hidden: [16] }, threads: 1 };
await lastValueFrom(
  convertTable({ inputs: [fileOf(orders.slice(0, 1200))], test: [freshFile], label: 'fraud', out: data }),
);
const { weights } = await lastValueFrom(fit(classifier, { data, out: run, settings }));

async function predicted(options) {
  const model = await loadModel(classifier, { weights, ...options });
  const rows = [];
  for await (const batch of model.predict({ inputs: [freshFile] })) rows.push(...batch);
  const onnx = await classifierToOnnx(model.network);
  model.dispose();
  return { rows, onnx };
}

/** What a program that has only the export's metadata gives it. */
function fieldOf(row, { name, part, word, categories }) {
  if (word) return Number(row[name].split(' ').includes(word));
  if (row[name] === '') return NaN;
  if (!part) return categories?.indexOf(row[name]) ?? Number(row[name]);
  const date = new Date(`${row[name]}Z`);
  const [month, day, weekday] = [date.getUTCMonth() + 1, date.getUTCDate(), (date.getUTCDay() + 6) % 7];
  return { days: date / DAY, month, day, weekday, hour: (24 * (date % DAY)) / DAY }[part];
}

test('frauds are ranked and flagged, by eval as by predict', async () => {
  const { metrics, held_out } = await evaluate(classifier, { weights, data, split: 'test' });
  expect(held_out).toEqual({ known: true, left_out: 0 });
  expect(metrics.auroc).toBeGreaterThan(0.85);
  expect(metrics.per_class.yes.recall).toBeGreaterThan(0.3);
  const { rows } = await predicted();
  expect(rows.map(({ id }) => id)).toEqual(fresh.map(({ order_id }) => order_id));
  expect(rows.map((row) => row.class === 'yes')).toEqual(
    rows.map((row) => row.probabilities[1] > metrics.threshold),
  );
  expect(rows.filter((row, i) => row.class === fresh[i].fraud).length / rows.length).toBe(metrics.accuracy);
  const expected = rows.reduce((sum, { probabilities }) => sum + probabilities[1], 0);
  expect(Math.abs(expected / metrics.per_class.yes.support - 1)).toBeLessThan(0.3);
});

test.each([undefined, 0.02])(
  'onnxruntime gives the same probabilities and classes, with the threshold %s',
  async (threshold) => {
    const { rows, onnx } = await predicted({ settings: { model: { threshold } } });
    const fields = JSON.parse(
      /\[\{"name":"joined".*"word":"urgent"\}\]/.exec(Buffer.from(onnx).toString('latin1'))[0],
    );
    const values = Float32Array.from(fresh.flatMap((row) => fields.map((field) => fieldOf(row, field))));
    const session = await ort.InferenceSession.create(onnx);
    const outputs = await session.run({ input: new ort.Tensor(values, [fresh.length, fields.length]) });
    expect([...outputs.probabilities.data]).toEqual(
      rows.flatMap((row) => row.probabilities.map((p) => expect.closeTo(p, 5))),
    );
    expect(Array.from(outputs.class.data, (label) => ['no', 'yes'][label])).toEqual(
      rows.map((row) => row.class),
    );
    if (threshold)
      expect(rows.every((row) => (row.class === 'yes') === row.probabilities[1] > threshold)).toBe(true);
  },
);

test('a later conversion with its dates written in another way is scored alike, without the trained rows', async () => {
  const dayFirst = (row) => ({ ...row, at: row.at.replace(/(\d+)-(\d+)-(\d+)T/, '$3/$2/$1 ') });
  const [later, trained] = [scratch(), orders.slice(100, 200)];
  const [inputs, held] = [orders.slice(0, 100), [...trained, ...fresh]].map((rows) => [
    fileOf(rows.map(dayFirst)),
  ]);
  await lastValueFrom(convertTable({ inputs, test: held, label: 'fraud', out: later }));
  const { metrics, held_out } = await evaluate(classifier, { weights, data: later, split: 'test' });
  expect(held_out.left_out).toBeGreaterThan(80);
  expect(metrics.auroc).toBeCloseTo(
    (await evaluate(classifier, { weights, data, split: 'test' })).metrics.auroc,
    2,
  );
});

test('exported weights keep a threshold that was set', async () => {
  const out = join(scratch(), 'model.safetensors');
  await exportWeights(classifier, { weights, format: 'safetensors', out, set: ['model.threshold=0.9'] });
  expect((await evaluate(classifier, { weights: out, data })).metrics.threshold).toBeCloseTo(0.9, 6);
});

test('a run that is stopped ends with the same weights, trees and threshold', async () => {
  const [out, stop] = [scratch(), new AbortController()];
  const first = fit(classifier, { data, out, settings, signal: stop.signal });
  expect((await lastValueFrom(first.pipe(tap(({ step }) => step === 15 && stop.abort())))).reason).toBe(
    'interrupted',
  );
  const resumed = await lastValueFrom(fit(classifier, { out }));
  expect(readFileSync(resumed.weights).equals(readFileSync(weights))).toBe(true);
});

test('damaged trees, and settings that do not fit the weights, are refused', async () => {
  const state = await readWeightsFile(weights);
  const endless = Buffer.from(Float32Array.of(1, 3, 0, 1, 0, 0, 1, 0, 0, 0, 0).buffer).toString('base64');
  expect(() => Classifier.from({ ...state, metadata: { ...state.metadata, trees: endless } })).toThrow(
    'trees are damaged',
  );
  const attempt = (model, out = join(scratch(), 'run')) =>
    lastValueFrom(fit(classifier, { data, out, settings: { model } }));
  for (const boosting_rounds of [0, 5])
    await expect(attempt({ boosting_rounds }, run)).rejects.toThrow('has trees');
  await expect(attempt({ boosting_rounds: 0, threshold: 0.1 })).rejects.toThrow('model.threshold is for');
});
