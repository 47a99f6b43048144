import { randomFor } from '@millrace/core';
import fc from 'fast-check';
import { lastValueFrom, toArray } from 'rxjs';
import { expect, test } from 'vitest';
import { spreadWindows, tokenBatches, tokenWindows } from '../tokens/token-windows.js';
import { rowBatches } from '../rows/row-batches.js';
import { Hash, KeyIndex, KeyList } from './keys.js';
import { addStretch, withoutRows } from './left-out.js';
import { findPassages, passageKeys } from './passages.js';

const range = (count) => Array.from({ length: count }, (_, i) => i);

function splitOf(tokens, groupRows) {
  const rowGroups = range(Math.ceil(tokens.length / groupRows)).map((group) => {
    const ids = Int32Array.from(tokens.slice(group * groupRows, (group + 1) * groupRows));
    return { rows: ids.length, read: async () => ({ ids, getChild: () => ({ toArray: () => ids }) }) };
  });
  return { rows: tokens.length, samples: tokens.length, rowGroups };
}

const isIn = (stretches, place) => stretches.filter((edge) => edge <= place).length % 2 === 1;
const holds = (text, part) => `,${text},`.includes(`,${part},`);

async function marked(train, val, options, groupRows) {
  const index = new KeyIndex([await passageKeys(splitOf(train, groupRows[0]), options)]);
  const found = await findPassages(splitOf(val, groupRows[1]), options, index, 0);
  return val.map((_, place) => isIn(found, place));
}

const groupRows = fc.tuple(fc.integer({ min: 1, max: 60 }), fc.integer({ min: 1, max: 60 }));

test('keys are what earlier runs have stored', async () => {
  const separator = { id: 3, repeats: 1, shortest: 1 };
  expect(new Hash().start().add([1, -2, 3]).key).toMatchInlineSnapshot(`5996306204905399`);
  expect([...(await passageKeys(splitOf(range(5), 2), { block: 4, separator }))]).toMatchInlineSnapshot(`
    [
      910273339301584,
      6172865850671868,
      6613042519324104,
    ]
  `);
});

test('rows that differ in one small number have different keys', () => {
  const [list, hash] = [new KeyList(0), new Hash()];
  for (let i = 0; i < 2 ** 18; i++) list.push(hash.start().add([i & 63, (i >> 6) & 63, i >> 12]).key);
  const keys = list.finish();
  expect(keys.length).toBe(2 ** 18);
  const index = new KeyIndex([keys.filter((_, i) => i % 2), new Float64Array()]);
  expect(keys.every((key, i) => index.has(key) === (i % 2 === 1))).toBe(true);
});

test('every shared passage of 2B - 1 tokens is found in whole, and nothing far from a shared block', async () => {
  const block = 5;
  let shared = 0;
  const property = fc.asyncProperty(fc.nat(), groupRows, async (seed, sizes) => {
    const random = randomFor(seed);
    const noise = (count) => range(count).map(() => random.below(50));
    const train = noise(200);
    const val = range(6).flatMap(() => {
      const from = random.below(200);
      return [...noise(random.below(25)), ...train.slice(from, from + random.below(25))];
    });
    const isMarked = await marked(train, val, { block }, sizes);
    const startsOf = (length) =>
      range(val.length - length + 1).filter((at) => holds(train, val.slice(at, at + length)));
    const [passages, blocks] = [startsOf(2 * block - 1), startsOf(block)];
    for (const at of passages) expect(isMarked.slice(at, at + 2 * block - 1)).not.toContain(false);
    const isNear = (place) => blocks.some((at) => place > at - block && place < at + 2 * block - 1);
    expect(range(val.length).filter((place) => isMarked[place] && !isNear(place))).toEqual([]);
    shared += passages.length;
  });
  await fc.assert(property, { seed: 1, numRuns: 40 });
  expect(shared).toBeGreaterThan(400);
});

test.each([1, 2])('short documents between %i separators are found in any order', async (repeats) => {
  const options = { block: 200, separator: { id: 0, repeats, shortest: 4 } };
  const property = fc.asyncProperty(fc.nat(), groupRows, async (seed, sizes) => {
    const random = randomFor(seed);
    const documents = range(16).map(() => range(3 + random.below(8)).map(() => 1 + random.below(999)));
    const joined = (chosen) =>
      chosen.flatMap((index, i) => [
        ...Array(i && repeats + random.below(2)).fill([0, false]),
        ...documents[index].map((token) => [token, index < 8 && documents[index].length >= 4]),
      ]);
    const [train, val] = [joined(range(8)), joined([7, 9, 3, 2, 12, 13, 0])];
    const tokensOf = (pairs) => pairs.map(([token]) => token);
    expect(await marked(tokensOf(train), tokensOf(val), options, sizes)).toEqual(val.map(([, seen]) => seen));
  });
  await fc.assert(property, { seed: 1, numRuns: 30 });
});

/** Each token is its own place. */
function shardsOf(segments, groupRows) {
  const val = segments.reduce((total, tokens) => total + tokens);
  const about = {
    segments: segments.map((tokens) => ({
      source: '',
      split: 'val',
      tokens,
      largest_id: 0,
      continues: false,
    })),
  };
  return {
    manifest: { rows: { train: 0, val, test: 0 }, about },
    split: () => splitOf(range(val), groupRows),
  };
}

async function windowsIn(windows) {
  const batches = await lastValueFrom(tokenBatches(windows, { batchSize: 1 }).pipe(toArray()));
  return batches.map(({ inputs, targets }) => [...inputs, targets.at(-1)]);
}

test('batches and windows have no row that is left out, and batches have all the others', async () => {
  const leftOut = fc.uniqueArray(fc.nat(89), { maxLength: 80, size: 'max' });
  const property = fc.asyncProperty(leftOut, groupRows, async (rows, [size]) => {
    const stretches = [];
    for (const row of rows.toSorted((a, b) => a - b)) addStretch(stretches, row, row + 1);
    const shards = withoutRows(shardsOf([30, 60], size), 'val', stretches);
    const reader = { columns: [], view: ({ ids }) => ids.at.bind(ids) };
    const batched = [];
    for await (const batch of rowBatches(shards.split('val'), 4, reader, { seed: 1, windowRows: 20 }))
      batched.push(...batch.rows);
    expect(batched.toSorted((a, b) => a - b)).toEqual(range(90).filter((row) => !rows.includes(row)));
    const pairs = range(89).filter((at) => at !== 29 && !rows.includes(at) && !rows.includes(at + 1));
    expect(await windowsIn(tokenWindows(shards, 'val', 1))).toEqual(pairs.map((at) => [at, at + 1]));
  });
  await fc.assert(property, { seed: 1, numRuns: 30 });
});

test('a sample has one whole window from each part of the split', async () => {
  const sample = await windowsIn(spreadWindows(tokenWindows(shardsOf([301, 701], 64), 'val', 5), 10));
  const numbers = sample.map(([first]) => (first - Number(first > 300)) / 5);
  expect(numbers.map((window) => Math.floor(window / 20))).toEqual(range(10));
  expect(sample).toEqual(sample.map(([first]) => range(6).map((i) => first + i)));
});
