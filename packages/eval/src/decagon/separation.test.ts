import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { filteredRank, rankMetrics } from './ranks.js';
import { ROC_POINTS, separationOf } from './separation.js';

const cases = JSON.parse(
  readFileSync(new URL('../../fixtures/decagon-metrics.json', import.meta.url), 'utf8'),
);
const measure = (positives, negatives) =>
  separationOf(Float32Array.from(positives), Float32Array.from(negatives));

test.each(cases)(
  'agrees with scikit-learn, and with AP@50 over every order of the ties: case %#',
  ({ positives, negatives, ...expected }) => {
    const found = measure(positives, negatives);
    for (const [name, value] of Object.entries(expected)) expect(found[name], name).toBeCloseTo(value, 12);
  },
);

test('constant scores are a coin, not a perfect ranking', () => {
  const { auroc, auprc, ap50, roc } = measure(Array(200).fill(7), Array(200).fill(7));
  expect([auroc, auprc]).toEqual([0.5, 0.5]);
  expect(ap50).toBeCloseTo(0.272, 3);
  expect([...roc]).toEqual(Array.from(ROC_POINTS, (rate) => expect.closeTo(rate, 12)));
});

test('the ROC curve steps up at each edge', () => {
  const { roc } = measure([9, 5, 4, 1], [8, 3]);
  expect([...roc]).toEqual(Array.from(ROC_POINTS, (rate) => (rate < 0.5 ? 0.25 : rate < 1 ? 0.75 : 1)));
});

test('a score that is not a number gives no figure', () => {
  expect(measure([1, NaN], [0]).auroc).toBeNaN();
});

test('a rank leaves out known edges, and takes the middle of its ties', () => {
  const scores = Float32Array.of(9, 8, 5, 5, 5, 5, 1);
  expect(filteredRank(scores, 2, [0, 2, 3])).toBe(3);
  expect(rankMetrics([1, 2, 4, 20])).toEqual({
    mrr: 0.45,
    hits_at_1: 0.25,
    hits_at_3: 0.5,
    hits_at_10: 0.75,
  });
});
