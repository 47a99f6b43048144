import { expect, test } from 'vitest';
import { fingerprintOf } from './fingerprint.js';
import { KeySet } from './key-set.js';

test('the hash is the one that stored shard sets were made with', () => {
  expect(fingerprintOf('a log, 牌譜')).toBe(13631717510878696623n);
});

test('names that differ little get different keys, and the set finds each again', () => {
  const keys = Array.from({ length: 200_000 }, (_, i) =>
    fingerprintOf(`logs/${i % 1000}/${Math.floor(i / 1000)}`),
  );
  const set = new KeySet();
  expect(keys.filter((key) => set.add(key))).toHaveLength(200_000);
  expect([keys.some((key) => set.add(key)), set.has(fingerprintOf('logs/'))]).toEqual([false, false]);
});
