import { defineKind } from '@millrace/core';
import { lastValueFrom, toArray } from 'rxjs';
import { expect, test } from 'vitest';
import { mix } from '../mix.js';
import { packSequences, padSequences } from '../sequences.js';
import { events, eventShards } from '../testing/events.js';
import { findTrained, trainedOn } from '../trained/trained-rows.js';
import { rowsOf } from './rows.js';

const range = (from, to) => Array.from({ length: to - from }, (_, i) => from + i);
const rowsFrom = (...groups) => rowsOf(eventShards({ train: groups }), 'train', events);
const withIds = (rows) => ({ ids: rows.map(({ id }) => id) });
const all = (dataset, from, order) => lastValueFrom(dataset.batches(from, order).pipe(toArray()));
const idsOf = (batches) => batches.flatMap(({ ids }) => ids);
const sorted = (ids) => ids.toSorted((a, b) => a - b);

const rows = rowsFrom(range(0, 7), range(7, 8), range(8, 23));
const others = rowsFrom(range(100, 105)).batch(2, withIds);
const kept = await (await rows.filter(({ id }) => id % 3 > 0)).filter(({ id }) => id > 6 && id !== 22);

const DATASETS = {
  rows: [rows.batch(5, withIds), range(0, 23)],
  'mapped rows': [
    rows.map(({ id }, random) => ({ id: id + random.float() })).batch(4, withIds),
    range(0, 23),
  ],
  'filtered rows': [kept.batch(3, withIds), [7, 8, 10, 11, 13, 14, 16, 17, 19, 20]],
  'mapped batches': [others.map(({ ids }) => ({ ids: ids.map((id) => id - 100) })), range(0, 5)],
  'a mix': [
    mix([rows.batch(5, withIds), mix([others, rowsFrom([200]).batch(1, withIds)])]),
    [...range(0, 23), ...range(100, 105), 200],
  ],
};

test.each(Object.keys(DATASETS))('%s: each row once an epoch, from any cursor, in slices', async (name) => {
  const [dataset, ids] = DATASETS[name];
  const order = { seed: 1, epochs: 2 };
  const batches = await all(dataset, undefined, order);
  const epochs = [batches.slice(0, dataset.batchesPerEpoch), batches.slice(dataset.batchesPerEpoch)];
  for (const [i, epoch] of epochs.entries()) {
    expect(sorted(idsOf(epoch).map(Math.floor))).toEqual(ids);
    expect(epoch.at(-1).next).toEqual({ epoch: i + 1, position: 0 });
  }
  expect(idsOf(epochs[0])).not.toEqual(idsOf(epochs[1]));
  for (const [i, batch] of batches.entries()) {
    expect(await all(dataset, batch.next, order)).toEqual(batches.slice(i + 1));
    const slices = range(0, 3).map((rank) => dataset.slice(batch, { rank, size: 3 }));
    const used = slices.filter(({ samples }) => samples > 0);
    expect(idsOf(used)).toEqual(batch.ids);
    for (const { samples, ids } of [batch, ...used]) expect(samples).toBe(ids.length);
  }
});

test('Math.random and changes in place leave the batches a function of the seed and the cursor', async () => {
  const some = async () =>
    (await rows.filter(() => Math.random() < 0.8))
      .map(({ clicks }) => [...clicks.fill(clicks[0] + 1), Math.random()])
      .batch(8, (values) => ({ values, drawn: Math.random() }))
      .map((batch) => ({ ...batch, again: Math.random() }))
      .map((batch) => ({ ...batch, last: Math.random() }));
  const order = { seed: 1, epochs: 3 };
  const batches = await all(await some(), undefined, order);
  expect(await all(await some(), batches[3].next, order)).toEqual(batches.slice(4));
  const others = await all(await some(), undefined, { seed: 2 });
  const draws = [...batches, ...others].flatMap(({ drawn, again, last }) => [drawn, again, last]);
  expect(new Set(draws).size).toBe(draws.length);
  await expect(all(rows.batch(2, async () => ({})))).rejects.toThrow('cannot be async');
});

test('a mix keeps to its weights, and repeats the smaller dataset', async () => {
  const mixed = mix([rows.batch(5, withIds), others], [0.25, 0.75]);
  const batches = await all(mixed, undefined, { epochs: 2 });
  expect(batches.map(({ ids }) => Number(ids[0] < 100)).join('')).toBe('0001000100010001');
  expect(idsOf(batches).filter((id) => id >= 100)).toEqual(Array(4).fill(range(100, 105)).flat());
});

test("a mix's proportions are part of the identity", () => {
  const checksumsOf = (weights) => mix([rows.batch(5, withIds), others], weights).identity.checksums;
  expect(checksumsOf([1, 3])).toEqual(checksumsOf([0.25, 0.75]));
  expect(checksumsOf([1, 3])).not.toEqual(checksumsOf([1, 2]));
});

test('a filter is part of the identity', () => {
  const checksumsOf = (some) => some.batch(2, withIds).identity.checksums;
  expect(checksumsOf(kept)).not.toEqual(checksumsOf(rows));
});

test('shards without the columns of the kind are refused', () => {
  const other = defineKind({ name: 'events', columns: { id: 'text' }, content: ['id'] });
  expect(() => rowsOf(eventShards({ train: [[1]] }), 'train', other)).toThrow('no column "id" of text');
});

test('trained rows of an outside kind are found, whatever their label', async () => {
  const first = eventShards({ train: [[1, 2], [5]] });
  const trained = await trainedOn(first, first.split('train'), {});
  const { found } = await findTrained(trained, eventShards({ val: [[0, 5, 1, 3, 2]] }, 'b'), 'val');
  expect(found).toEqual([1, 3, 4, 5]);
});

test('trained rows are found by the content that they had, or else are said not to be known', async () => {
  const first = eventShards({ train: [[1, 2]] });
  const trained = await trainedOn(first, first.split('train'), {});
  const shardsWith = (change) => {
    const shards = eventShards({ train: [[9]], val: [[0, 1]] });
    return { ...shards, manifest: { ...shards.manifest, about: { ...shards.manifest.about, ...change } } };
  };
  const find = (change) => findTrained(trained, shardsWith(change), 'val');
  expect(await find({ content: ['id', 'clicks', 'label'] })).toEqual({ found: [1, 2], complete: true });
  expect(await find({ content: ['id'] })).toEqual({ found: [1, 2], complete: false });
  const retyped = { columns: { ...events.columns, clicks: 'float64[]' } };
  expect(await find(retyped)).toEqual({ found: [], complete: false });
  const later = shardsWith(retyped);
  expect((await trainedOn(later, later.split('train'), trained.keying)).complete).toBe(false);
});

test('sequences are packed, padded and cut', () => {
  const plain = (arrays) => Object.values(arrays).map((value) => (value.length ? [...value] : value));
  const steps = [[], [[1, 2]], range(0, 2).map((i) => [3 + i, 5])];
  expect(plain(packSequences(steps))).toEqual([[1, 2, 3, 5, 4, 5], 2, [0, 0, 1, 3]]);
  expect(padSequences(steps).shape).toEqual([3, 2, 2]);
  expect(plain(padSequences([[7, 8, 9], Int32Array.of(4)], { length: 2, padding: -1 }))).toEqual([
    [7, 8, 4, -1],
    [2, 2],
    [2, 1],
  ]);
  expect(() => packSequences([[[1, 2], [3]]])).toThrow('must have 2 values');
});
