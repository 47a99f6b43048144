import { expect, test } from 'vitest';
import { permutation, randomFor } from './random.js';

test('a stream depends on its keys and nothing else', () => {
  const first = (...keys) => randomFor(...keys).float();
  expect(first(1, 'a', 2)).toBe(first(1, 'a', 2));
  expect(new Set([first(1, 23), first(12, 3), first(23, 1), first(1, 23, 0)]).size).toBe(4);
});

test('neighbouring keys give every permutation equally often', () => {
  const counts = new Map();
  for (let key = 0; key < 24_000; key++) {
    const order = permutation(4, randomFor(7, key)).join('');
    counts.set(order, (counts.get(order) ?? 0) + 1);
  }
  const chiSquare = [...counts.values()].reduce((total, count) => total + (count - 1000) ** 2 / 1000, 0);
  expect(counts.size).toBe(24);
  expect(chiSquare).toBeLessThan(49.7); // 23 degrees of freedom, p = 0.001
});
