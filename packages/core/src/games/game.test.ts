import { expect, test } from 'vitest';
import { labelOf, ranksOf } from './game.js';

test.each([
  [[19100, 19100, 26600, 35200], [2, 3, 1, 0], 17],
  [[-6100, 49300, 20700, 36100], [3, 0, 2, 1], 19],
  [[27900, 24600, 17500, 30000], [1, 2, 3, 0], 9],
  [[25000, 25000, 25000, 25000], [0, 1, 2, 3], 0],
  [[30000, 30000, 45000], [1, 2, 0], 3],
  [[-200, 70000, 35200], [2, 0, 1], 4],
])('%j ranks as %j, label %i', (scores, ranks, label) => {
  expect(ranksOf(scores)).toEqual(ranks);
  expect(labelOf(ranks)).toBe(label);
});

test.each([[[0, 0, 1, 2]], [[0, 1, 1, 7]], [[0, 1, 3]], [[0, 1, 2, 2]], [[0, 1]]])(
  '%j has no label',
  (ranks) => {
    expect(() => labelOf(ranks)).toThrow('its own place');
  },
);
