import { readFileSync } from 'node:fs';
import { randomFor } from '@millrace/core';
import { expect, test } from 'vitest';
import { fitBlend } from './blend.js';
import { chooseOffsets, thresholdOf } from './decision.js';
import { ClassScorecard } from './scorecard.js';

const ranked = JSON.parse(
  readFileSync(new URL('../../fixtures/class-ranking.json', import.meta.url), 'utf8'),
);

function metricsOf(logits, labels, counts, offsets) {
  const card = new ClassScorecard({ classes: [...'abc'].slice(0, counts.length), counts }, offsets);
  card.add(Float32Array.from(logits), Int32Array.from(labels));
  return card.evaluation().metrics;
}

test.each(ranked)("AUROC and average precision are scikit-learn's with ties: $counts", (given) => {
  const metrics = metricsOf(given.logits.values, given.labels.values, given.counts);
  for (const key of ['auroc', 'average_precision']) {
    expect(metrics[key]).toBeCloseTo(given.overall[key], 12);
    expect(Object.values(metrics.per_class).map((scores) => scores[key])).toEqual(
      given.by_class[key].map((value) => expect.closeTo(value, 12)),
    );
  }
  expect(metrics.baseline).toMatchObject({
    auroc: 0.5,
    average_precision: expect.closeTo(given.baseline, 12),
  });
});

test('rows of one class have no AUROC', () =>
  expect(metricsOf([0, 1, 0, 2], [1, 1], [3, 3])).not.toHaveProperty('auroc'));

/** Labels that are drawn from the logits, which are therefore calibrated. */
function drawn(biases, rows = 4000) {
  const random = randomFor('calibrated');
  const byRow = Array.from({ length: rows }, () => biases.map((bias) => bias + 3 * random.float()));
  const labels = Int32Array.from(byRow, (logits) => {
    let left = random.float() * logits.reduce((sum, logit) => sum + Math.exp(logit), 0);
    return logits.findIndex((logit) => (left -= Math.exp(logit)) < 0);
  });
  const counts = biases.map((_, label) => labels.filter((other) => other === label).length);
  return { logits: Float32Array.from(byRow.flat()), labels, counts };
}

test('the blend undoes a wrong temperature, and drops a model that misleads', () => {
  const { logits, labels } = drawn([0, 0, 0]);
  const [scale, other] = fitBlend(
    [logits.map((logit) => 2 * logit), logits.toReversed().map((x) => 3 * x)],
    labels,
  );
  expect(scale).toBeCloseTo(0.5, 1);
  expect(other).toBeLessThan(0.03);
  expect(fitBlend([logits.map((logit) => -logit), logits], labels)[0]).toBeLessThan(0.05);
});

test.each([[[0, -4]], [[-4, 0]]])('the threshold is half the best F1, as theory has it: %j', (biases) => {
  const { logits, labels, counts } = drawn(biases);
  const [offsets, rare] = [chooseOffsets(logits, labels, counts), biases[0] ? 'a' : 'b'];
  expect(metricsOf(logits, labels, counts).per_class[rare].recall).toBe(0);
  const { f1 } = metricsOf(logits, labels, counts, offsets).per_class[rare];
  expect(f1).toBeGreaterThan(0.15);
  expect(Math.abs(thresholdOf(offsets, counts) - f1 / 2)).toBeLessThan(0.03);
});

test('a rare class among several gets named, and even classes are left alone', () => {
  const { logits, labels, counts } = drawn([0, 0, -3]);
  const [plain, weighted] = [undefined, chooseOffsets(logits, labels, counts)].map((offsets) =>
    metricsOf(logits, labels, counts, offsets),
  );
  expect(weighted.macro_f1).toBeGreaterThan(plain.macro_f1 + 0.02);
  expect(weighted.loss).toBe(plain.loss);
  expect([...chooseOffsets(logits, labels, [10, 20, 30])]).toEqual([0, 0, 0]);
});
