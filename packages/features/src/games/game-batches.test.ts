import { ORDERS_OF, type ShardSplit } from '@millrace/core';
import { gamesToArrow } from '@millrace/core/internal';
import fc from 'fast-check';
import { lastValueFrom, take, toArray } from 'rxjs';
import { expect, test } from 'vitest';
import { toPadded } from '../sequences.js';
import { gameBatches, gameBatchesPerEpoch } from './game-batches.js';

/** Game `id` has its id as honba, label id % orders, and scores that tell each seat's final place. */
function splitOf(groupSizes, reads = [], orders = ORDERS_OF[4]): ShardSplit {
  let [rows, samples] = [0, 0];
  const rowGroups = groupSizes.map((size, index) => {
    const games = Array.from({ length: size }, () => {
      const [id, ranks] = [rows, orders[rows++ % orders.length]];
      const scores = ranks.map((rank) => 40_000 - 10_000 * rank);
      const rounds = Array.from({ length: 1 + (id % 5) }, (_, round) => [round, id, 0, ...scores]);
      samples += rounds.length;
      return {
        source: '',
        players: scores.length,
        numbers: Int32Array.from([...rounds.flat(), ...scores, ...ranks]),
      };
    });
    return { rows: size, read: async () => (reads.push(index), gamesToArrow(games)) };
  });
  return { rows, samples, rowGroups, checksums: [] };
}

const all = (split, options) => lastValueFrom(gameBatches(split, options).pipe(toArray()));
const idsOf = (batches) =>
  batches.flatMap(({ values, offsets }) => [...offsets.subarray(0, -1)].map((row) => values[row * 7 + 1]));

test('a batch holds scaled rows with the label at every round, and pads', async () => {
  const [batch] = await all(splitOf([2]), { batchSize: 9 });
  expect([...batch.values]).toEqual([0, 0, 0, 4, 3, 2, 1, 0, 1, 0, 4, 3, 1, 2, 1, 1, 0, 4, 3, 1, 2]);
  expect([[...batch.offsets], [...batch.labels], batch.samples]).toEqual([[0, 1, 3], [0, 1, 1], 3]);
  const padded = toPadded(batch);
  expect([padded.shape, [...padded.lengths], [...padded.labels]]).toEqual([
    [2, 2, 7],
    [1, 2],
    [0, -100, 1, 1],
  ]);
  expect([...padded.values]).toEqual([...batch.values].toSpliced(7, 0, ...Array(7).fill(0)));
});

test('each epoch has every game once, and any cursor gives exactly the rest', () =>
  fc.assert(
    fc.asyncProperty(
      fc.array(fc.integer({ min: 1, max: 9 }), { minLength: 1, maxLength: 6 }),
      fc.integer({ min: 1, max: 40 }),
      fc.integer({ min: 1, max: 25 }),
      async (sizes, batchSize, windowRows) => {
        const split = splitOf(sizes);
        const options = { batchSize, windowRows, seed: 3, epochs: 2, shuffleSeats: true };
        const batches = await all(split, options);
        const perEpoch = gameBatchesPerEpoch(split, batchSize);
        expect(batches).toHaveLength(2 * perEpoch);
        for (const epoch of [batches.slice(0, perEpoch), batches.slice(perEpoch)]) {
          expect(idsOf(epoch).sort((a, b) => a - b)).toEqual([...Array(split.rows).keys()]);
        }
        const cut = (batchSize * 7 + windowRows) % batches.length;
        const from = batches[cut].next;
        expect(await all(split, { ...options, from })).toEqual(batches.slice(cut + 1));
        expect(idsOf(await all(split, { ...options, from, batchSize: 11 }))).toEqual(
          idsOf(batches.slice(cut + 1)),
        );
      },
    ),
    { seed: 1, numRuns: 150 },
  ));

test('the order depends on the seed and the epoch, and batches average the size asked for', async () => {
  const split = splitOf([100, 100, 100]);
  const batches = await all(split, { batchSize: 60, seed: 1, epochs: 2 });
  const ids = idsOf(batches);
  expect(batches).toHaveLength((2 * split.samples) / 60);
  expect(ids.slice(0, 300)).not.toEqual(ids.slice(300));
  expect(ids.slice(0, 300)).not.toEqual(idsOf(await all(split, { batchSize: 60, seed: 2 })));
  expect(new Set(ids.slice(0, 20).map((id) => Math.floor(id / 100))).size).toBe(3);
});

test.each([3, 4])('shuffled seats move the scores and the label of %i players together', async (players) => {
  const [split, orders] = [splitOf([200], [], ORDERS_OF[players]), ORDERS_OF[players]];
  const [{ values, width, labels }] = await all(split, { batchSize: 9999, seed: 1, shuffleSeats: true });
  labels.forEach((label, row) =>
    expect([...values.subarray(row * width + 3, (row + 1) * width)]).toEqual(
      orders[label].map((rank) => 4 - rank),
    ),
  );
  const unmoved = labels.filter((label, row) => label === values[row * width + 1] % orders.length);
  expect(unmoved.length / labels.length).toBeLessThan(2.4 / orders.length);
});

test('only the window at the cursor is read, and a split that fits in one is read once', async () => {
  const reads = [];
  const split = splitOf(Array(20).fill(10), reads);
  await lastValueFrom(
    gameBatches(split, { batchSize: 3, seed: 1, windowRows: 30, from: { epoch: 0, position: 100 } }).pipe(
      take(1),
    ),
  );
  expect(reads.splice(0)).toHaveLength(3);
  await all(split, { batchSize: 300, seed: 1, epochs: 3 });
  expect(reads).toHaveLength(20);
});

test('later windows are read ahead on a thread, and one that fails there is read again in its turn', async () => {
  const split = splitOf(Array(6).fill(10));
  const options = { batchSize: 9, seed: 1, windowRows: 20 };
  const onThread = [];
  const failing = split.rowGroups.map(({ rows, read }) => ({
    rows,
    read: (columns, thread) => (
      onThread.push(Boolean(thread)),
      thread ? Promise.reject(new Error()) : read(columns)
    ),
  }));
  expect(await all({ ...split, rowGroups: failing }, options)).toEqual(await all(split, options));
  expect(onThread).toEqual([false, false, true, false, false, true, false, false]);
});
