import { lastValueFrom, toArray } from 'rxjs';
import { expect, test } from 'vitest';
import { tokenBatches, tokenWindows } from './token-windows.js';

/** Each token is its own position. Row groups have 1,000 tokens, so that windows lie across them. */
function shardsOf(...segments) {
  let end = 0;
  const placed = segments.map(([split, tokens, continues = false], i) => ({
    source: `file ${i}`,
    split,
    tokens,
    continues,
    largest_id: 0,
    start: (end += tokens) - tokens,
  }));
  const chosen = (name) => placed.filter(({ split }) => name === 'all' || split === name);
  const groupsOf = ({ start, tokens }) =>
    Array.from({ length: Math.ceil(tokens / 1000) }, (_, group) => {
      const ids = Int32Array.from(
        { length: Math.min(1000, tokens - 1000 * group) },
        (_, i) => start + 1000 * group + i,
      );
      return { rows: ids.length, read: async () => ({ getChild: () => ({ toArray: () => ids }) }) };
    });
  const rows = Object.fromEntries(
    ['train', 'val', 'test'].map((name) => [name, chosen(name).reduce((sum, { tokens }) => sum + tokens, 0)]),
  );
  return {
    manifest: { rows, about: { segments: placed } },
    split: (name) => ({ rowGroups: chosen(name).flatMap(groupsOf) }),
  };
}

const all = (windows, options) => lastValueFrom(tokenBatches(windows, options).pipe(toArray()));
const startsOf = (batches) =>
  batches.flatMap(({ inputs, windows }) => [...inputs.filter((_, i) => i % (inputs.length / windows) === 0)]);

test('windows start every T tokens, and none spans two files', async () => {
  const shards = shardsOf(['train', 21], ['train', 10], ['train', 20], ['val', 11, true]);
  const windows = tokenWindows(shards, 'train', 10);
  expect(startsOf(await all(windows, { batchSize: 2 }))).toEqual([0, 10, 31]);
  expect(windows.tooShort).toMatchObject([{ source: 'file 1', tokens: 10 }]);
  // A file that was cut for validation is whole again.
  expect(startsOf(await all(tokenWindows(shards, 'all', 10), { batchSize: 9 }))).toEqual([0, 10, 31, 41, 51]);
  expect(startsOf(await all(tokenWindows(shards, 'all', 10, 4), { batchSize: 9 }))).toEqual([0, 10, 31, 41]);
});

test('an epoch has each window once, in an order of its own that any cursor continues', async () => {
  const windows = tokenWindows(shardsOf(['train', 400_000]), 'train', 777);
  const options = { batchSize: 50, seed: 3, epochs: 2, windowRows: 350 };
  const batches = await all(windows, options);
  const [first, second] = [batches.slice(0, 11), batches.slice(11)].map(startsOf);
  const inOrder = Array.from({ length: 514 }, (_, i) => 777 * i);
  expect([first, second].map((starts) => starts.toSorted((a, b) => a - b))).toEqual([inOrder, inOrder]);
  expect(new Set([first, second, inOrder].map(String)).size).toBe(3);
  for (const { inputs, targets } of batches)
    expect(targets.every((target, i) => target === inputs[i] + 1)).toBe(true);
  for (const at of [3, 10, 15])
    expect(startsOf(await all(windows, { ...options, from: batches[at].next }))).toEqual(
      startsOf(batches.slice(at + 1)),
    );
});
