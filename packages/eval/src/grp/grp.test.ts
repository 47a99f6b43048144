import { labelOf, RANK_ORDERS, randomFor, ranksOf } from '@millrace/core';
import { gamesToArrow } from '@millrace/core/internal';
import { gameBatches } from '@millrace/features';
import { Grp } from '@millrace/models';
import { useDevice } from '@millrace/tensor';
import { beforeAll, expect, test } from 'vitest';
import { meanScores } from '@millrace/models';
import { fitBaseline } from './baseline.js';
import { evaluateGrp } from './evaluate.js';
import { predictGame } from './predict.js';
import { Scorecard } from './scorecard.js';

let model;
beforeAll(async () => {
  await useDevice();
  model = new Grp({ hiddenSize: 8 }, 1);
});

const game = {
  rounds: [
    [0, 0, 0, 25000, 25000, 25000, 25000],
    [1, 0, 0, 17000, 25000, 33000, 25000],
    [7, 1, 1, 18100, 12800, 31700, 36400],
  ],
  finalScores: [16600, 13300, 32200, 37900],
  rankByPlayer: [2, 3, 1, 0],
};
const total = (values) => values.reduce((a, b) => a + b);
const near = (rows) => rows.map((row) => row.map((value) => expect.closeTo(value, 9)));

function splitOf(games) {
  const flat = games.map(({ rounds, rankByPlayer }) => ({
    source: '',
    players: rankByPlayer.length,
    numbers: Int32Array.from([...rounds.flat(), ...rankByPlayer.map(() => 0), ...rankByPlayer]),
  }));
  const rowGroups = [{ rows: games.length, read: async () => gamesToArrow(flat) }];
  return {
    rows: games.length,
    samples: total(games.map(({ rounds }) => rounds.length)),
    rowGroups,
    checksums: [],
  };
}

test('probabilities and rewards keep their invariants', () => {
  const pts = [6, 4, 2, 0];
  const { rankProbabilities, expectedPoints, rewards, scoreChanges } = predictGame(model, game, { pts });
  for (const seats of rankProbabilities) {
    expect([seats.map(total), pts.map((_, place) => total(seats.map((places) => places[place])))]).toEqual(
      near([
        [1, 1, 1, 1],
        [1, 1, 1, 1],
      ]),
    );
  }
  expect([rewards.map(total)]).toEqual(near([[0, 0, 0]]));
  game.rankByPlayer.forEach((place, seat) =>
    expect(total(rewards.map((row) => row[seat]))).toBeCloseTo(pts[place] - expectedPoints[0][seat], 9),
  );
  expect(predictGame(model, game, { pts: [3, 1, -1, -3] }).rewards).toEqual(near(rewards));
  expect(scoreChanges.at(-1)).toEqual([-1500, 500, 500, 1500]);
  expect(predictGame(model, game, { pts, uniformInit: true }).expectedPoints[0]).toEqual([3, 3, 3, 3]);
});

test('an unfinished game has the same past, and no reward for its last round', () => {
  const [whole, soFar] = [predictGame(model, game), predictGame(model, { rounds: game.rounds.slice(0, 2) })];
  expect([soFar.rankProbabilities, soFar.rewards]).toEqual([
    whole.rankProbabilities.slice(0, 2),
    whole.rewards.slice(0, 1),
  ]);
});

test("a scorecard counts each seat's place, not each place's seat", () => {
  const card = new Scorecard(4);
  const logits = new Float32Array(48);
  logits[labelOf([1, 2, 3, 0])] = logits[24 + labelOf([1, 2, 3, 0])] = Math.log(69);
  const values = Float32Array.of(0, 0, 0, 0, 0, 0, 0, 7, 0, 0, 0, 0, 0, 0);
  card.add(logits, { values, width: 7, labels: Int32Array.of(labelOf([1, 2, 3, 0]), labelOf([1, 2, 0, 3])) });
  const [hit, miss] = [-Math.log(69 / 92), Math.log(92)].map((loss) => expect.closeTo(loss, 6));
  expect(card.metrics).toMatchObject({
    accuracy: 0.5,
    seat_accuracy: 0.75,
    rounds: 2,
    loss_by_round: { E1: hit, S4: miss },
  });
});

test('the baseline finds the slope that its data was drawn with', async () => {
  const random = randomFor(1);
  const games = Array.from({ length: 6000 }, () => {
    const scores = [0, 1, 2, 3].map(() => 100 * random.below(400));
    // The largest of logit plus Gumbel noise is a draw from the softmax.
    const noisy = RANK_ORDERS.map(
      (order) =>
        1.2 * total(order.map((place, seat) => (scores[seat] / 1e4) * (1.5 - place))) -
        Math.log(-Math.log(random.float())),
    );
    return { rounds: [[2, 0, 0, ...scores]], rankByPlayer: RANK_ORDERS[ranksOf(noisy).indexOf(0)] };
  });
  const slopes = await fitBaseline(splitOf(games), 4);
  expect(slopes[2]).toBeCloseTo(1.2, 1);
  expect(slopes[7]).toBe(1.65);
});

test('the full evaluation agrees with periodic validation, whatever the batches', async () => {
  const split = splitOf([1, 2, 3, 3, 1].map((length) => ({ ...game, rounds: game.rounds.slice(0, length) })));
  const { metrics } = await evaluateGrp(model, { manifest: {}, split: () => split });
  const { loss, accuracy } = await meanScores(model, gameBatches(split, { batchSize: 3 }));
  expect(metrics).toMatchObject({
    loss: expect.closeTo(loss, 5),
    accuracy: expect.closeTo(accuracy, 5),
    rounds: 10,
  });
  expect(Object.keys(metrics)).toEqual([...Object.keys(metrics.baseline), 'baseline']);
});
