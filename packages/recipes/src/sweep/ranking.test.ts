import { expect, test } from 'vitest';
import { leadingRuns, rank, rankingTable } from './ranking.js';

function finished(goal, scores) {
  return Object.entries(scores).flatMap(([name, values]) => {
    const choice = { name };
    return values.map((score, seed) => ({
      choice,
      seed,
      folder: `${name}/${seed}`,
      outcome:
        score === null
          ? { failure: 'It diverged.' }
          : { metrics: { score, 'baseline.score': 0.125 }, metric: 'score', goal, step: 1, warnings: [] },
    }));
  });
}

const SCORES = { unstable: [0.99, null, 0.01], lucky: [0.2, 0.9, 0.4], steady: [0.61, 0.62, 0.66] };

test("settings are ranked by their mean, with NumPy's std(ddof=1), and those that failed come last", () => {
  const ranking = rank(finished('max', SCORES));
  expect(rankingTable(ranking)).toEqual([
    ['', 'name', 'mean score', 'std', 'best', 'worst'],
    ['1', 'steady', '0.6300', '0.0265', '0.6600', '0.6100'],
    ['2', 'lucky', '0.5000', '0.3606', '0.9000', '0.2000'],
    ['', 'unstable', '1 of 3 failed', '', '0.9900', ''],
    ['baseline', '', '0.1250', '', '', ''],
  ]);
  expect(leadingRuns(ranking, 2)).toEqual(['steady/2', 'lucky/1']);
  expect(leadingRuns(rank(finished('min', SCORES)), 5)).toEqual(['lucky/0', 'steady/0', 'unstable/2']);
});

test('runs are ranked by a metric that means the same in all of them', () => {
  const run = (name, metric, loss, baselineLoss, auroc) => {
    const metrics = { loss, auroc, mrr: auroc, 'baseline.loss': baselineLoss, 'baseline.auroc': 0.5 };
    const goal = metric === 'loss' ? 'min' : 'max';
    return { choice: { name }, seed: 0, folder: name, outcome: { metrics, metric, goal, step: 1 } };
  };
  function ranked(other) {
    const ranking = rank([run('easy', 'loss', 0.2, 0.3, 0.8), other], ['loss', 'auroc']);
    return [ranking.metric, ...leadingRuns(ranking, 1)];
  }
  expect(ranked(run('other', 'loss', 0.4, 0.3, 0.9))).toEqual(['loss', 'easy']);
  expect(ranked(run('hard', 'loss', 0.4, 0.6, 0.9))).toEqual(['auroc', 'hard']);
  expect(ranked(run('softmax', 'mrr', 0.4, 0.3, 0.9))).toEqual(['mrr', 'softmax']);
});
