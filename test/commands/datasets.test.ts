// Library runs on real shards.
import { join } from 'node:path';
import { encodingOf, openShards, pacedMap } from '@millrace/core';
import { gameBatches, gameDataset, labelledDataset, rowsOf } from '@millrace/features';
import { weightsOf } from '@millrace/models';
import { useDevice } from '@millrace/tensor';
import { train } from '@millrace/train';
import * as tf from '@tensorflow/tfjs';
import { defer, firstValueFrom, lastValueFrom, toArray } from 'rxjs';
import { beforeAll, expect, test } from 'vitest';
import { json } from '#support/command';
import { scratch } from '#support/scratch';

beforeAll(() => useDevice());

async function sampled(kind, ...flags) {
  const [files, out] = ['files', 'shards'].map((name) => join(scratch(), name));
  await json(['sample', kind, '--out', files, ...flags]);
  await json(['convert', kind, files, '--out', out, ...(kind === 'table' ? ['--label', 'species'] : [])]);
  return openShards(out);
}

/** Its weight depends on every batch's values, in their order. */
async function fit(out, steps, job) {
  const weight = tf.variable(tf.scalar(0));
  const score = ({ values }) => ({ loss: tf.tensor(values).sub(weight).square().mean() });
  const model = { name: 'mean', parameters: new Map([['weight', weight]]), score };
  const settings = { seed: 3, train: { steps, val_steps: 2 } };
  const events = await lastValueFrom(train({ model, out, settings, ...job }).pipe(toArray()));
  return { weights: weightsOf(model.parameters), val: events.findLast(({ val }) => val).val };
}

const batchSize = 64;
const byDataset = (shards) => ({
  data: gameDataset(shards, 'train', { batchSize }),
  validate: gameDataset(shards, 'val', { batchSize }),
});
const byHand = (shards, isKnown = true) => {
  const batches = (from) =>
    gameBatches(shards.split('train'), { batchSize, seed: 3, from, epochs: Infinity }).pipe(
      pacedMap((batch) => batch),
    );
  return {
    data: { batchesPerEpoch: 100, batches: isKnown ? batches : (from) => defer(() => batches(from)) },
  };
};

test('a library run resumes on its own data, and refuses other data', async () => {
  const [games, others] = [
    await sampled('games', '--count', 40),
    await sampled('games', '--count', 40, '--seed', 9),
  ];
  const whole = await fit(scratch(), 4, byDataset(games));
  expect(whole.val.loss).toBeGreaterThan(0);
  for (const jobOf of [byDataset, byHand]) {
    const out = scratch();
    await fit(out, 2, jobOf(games));
    await expect(fit(out, 4, jobOf(others))).rejects.toThrow('its training data was replaced');
    await expect(fit(out, 4, byHand(games, false))).rejects.toThrow('has none to compare');
    expect(await fit(out, 4, byDataset(games))).toEqual(whole);
    const { validate } = byDataset(others);
    await expect(fit(out, 6, { ...byDataset(games), validate })).rejects.toThrow(
      'validation data was replaced',
    );
  }
  // As the library's runs of 0.1.0, which stored no identity.
  const out = scratch();
  await fit(out, 2, byHand(games, false));
  expect(await fit(out, 4, byDataset(games))).toEqual(whole);
});

test("a table's rows are what its labelled batches hold", async () => {
  const table = await sampled('table', '--count', 50);
  const rows = await firstValueFrom(
    rowsOf(table, 'train')
      .batch(8, (some) => ({ some }))
      .batches(),
  );
  const batch = await firstValueFrom(labelledDataset(table, 'train', { batchSize: 8 }).batches());
  const { classes } = encodingOf(table);
  expect(rows.some.flatMap(({ inputs }) => [...inputs])).toEqual([...batch.values]);
  expect(rows.some.map(({ label }) => label)).toEqual(Array.from(batch.labels, (label) => classes[label]));
});
