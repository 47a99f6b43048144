import { expect, test } from 'vitest';
import { edgesToRank } from './ranks.js';

function trialOf(edges, nodes) {
  const [ends, end] = [new Int32Array(2 * edges).map((_, i) => i), { degrees: { length: nodes } }];
  return { edges, links: { rows: ends, columns: ends }, index: { rows: end, columns: end } };
}
const counts = (trials) => edgesToRank(trials).map(({ rows }) => rows.length);

test('all edges are ranked up to a billion scores, and then a sample that never falls below a thousand', () => {
  expect(counts([trialOf(5000, 1e5)])).toEqual([5000]);
  expect(counts([trialOf(40_000, 1e5)])).toEqual([5000]);
  expect(counts([trialOf(16_000, 8e6)])).toEqual([1000]);
});

test('the sample reaches from end to end, and small relations get no more than their share', () => {
  const small = Array.from({ length: 800 }, () => trialOf(1, 1e5));
  const [large, ...others] = edgesToRank([trialOf(39_200, 1e5), ...small]);
  expect([large.rows[0], large.rows.at(-1)]).toEqual([7, 39_199]);
  expect(others.filter(({ rows }) => rows.length > 0)).toHaveLength(100);
});
