import { expect, test } from 'vitest';
import { randomFor } from '../random.js';
import { holdsAll, mergeSketches, sketchOf } from './sketch.js';

const random = randomFor(1);
const hashes = Array.from({ length: 9000 }, () => Math.floor(random.float() * 2 ** 48));
const rows = (from, to) => sketchOf(hashes.slice(from, to));

test('order and layout make no difference', () => {
  expect(mergeSketches([rows(700, 3000), rows(0, 5), rows(5, 700)])).toEqual(rows(0, 3000));
});

test.each([
  ['the same rows', rows(0, 3000), rows(0, 3000), true],
  ['more rows', rows(0, 9000), rows(2000, 5000), true],
  ['a row fewer', rows(0, 2999), rows(0, 3000), false],
  ['one row changed', rows(1, 3001), rows(0, 3000), false],
  ['a third replaced by more', rows(1000, 5000), rows(0, 3000), false],
  ['one of few replaced by more', rows(1, 60), rows(0, 50), false],
  ['others, too many to tell', rows(2, 9000), rows(0, 2), false],
])('%s', (_, now, before, expected) => {
  expect(holdsAll(now, before)).toBe(expected);
});
