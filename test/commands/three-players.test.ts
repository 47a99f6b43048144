// Three-player games from logs to rewards, and what happens where they meet four-player ones.
import { join } from 'node:path';
import { predictGame } from '@millrace/eval';
import { Grp } from '@millrace/models';
import { convert, describeConversion, evaluate, fit, grp, predict, sample } from '@millrace/recipes';
import { firstValueFrom, lastValueFrom } from 'rxjs';
import { beforeAll, expect, test } from 'vitest';
import { json, refusal } from '../support/command.js';
import { scratch } from '../support/scratch.js';

const folder = scratch();
const [logs3, logs4, data3, data4, run] = ['logs3', 'logs4', 'data3', 'data4', 'run'].map((name) =>
  join(folder, name),
);
const quick = { device: 'cpu', threads: 1 };
let converted;

beforeAll(async () => {
  await sample('games', { out: logs3, count: 300, players: 3, tiles: false, threads: 1 });
  await sample('games', { out: logs4, count: 10, tiles: false, threads: 1 });
  converted = {
    3: await json(['convert', 'games', logs3, logs4, '--players', 3, '--out', data3, '--threads', 1]),
    4: await convert('games', { inputs: [logs3, logs4], out: data4, threads: 1 }),
  };
  await lastValueFrom(
    fit(grp, { ...quick, data: data3, out: run, steps: 100, set: ['model.hidden_size=16'] }),
  );
});

test('each set skips the games of the other, and says how to convert them', () => {
  expect([converted[3].skipped, converted[4].manifest.skipped]).toEqual([
    { 'four-player': 10 },
    { 'three-player': 300 },
  ]);
  expect(describeConversion(converted[4]).at(-1)).toMatch('with --players 3');
  expect(converted[4].manifest.settings).not.toHaveProperty('players');
});

test("one set is not replaced by the other's games from the same logs", async () => {
  expect(await refusal(['convert', 'games', logs3, logs4, '--out', data3])).toContain(
    'already holds other data',
  );
});

test('the model learns their six orders with no flag, and is scored by their rounds', async () => {
  const { metrics, charts } = await evaluate(grp, { ...quick, weights: run, split: 'all' });
  expect(Math.max(metrics.loss, metrics.baseline.loss)).toBeLessThan(Math.log(6) - 0.3);
  expect(metrics.baseline.loss_by_round.S3).toBeLessThan(metrics.baseline.loss_by_round.E1 - 0.5);
  expect(Object.keys(metrics.loss_by_round).slice(0, 6)).toEqual(['E1', 'E2', 'E3', 'S1', 'S2', 'S3']);
  expect(charts.at(-1).series.map(({ name }) => name)).toEqual(['1st', '2nd', '3rd']);
});

test("a seat's rewards add up to the points of its place, less those that it expected at first", async () => {
  const [game] = await firstValueFrom(predict(grp, { ...quick, weights: run, inputs: [logs3] }));
  const reached = game.rewards.reduce(
    (points, row) => points.map((own, seat) => own + row[seat]),
    game.expected_points[0],
  );
  expect(reached).toEqual(game.rank_by_player.map((place) => expect.closeTo([2, 0, -2][place], 6)));
});

test('weights refuse the games of another number of players', async () => {
  const other = /data4 holds games of four players, and the weights are for three/;
  const weights = { ...quick, weights: run };
  await expect(evaluate(grp, { ...weights, data: data4 })).rejects.toThrow(other);
  await expect(lastValueFrom(fit(grp, { ...quick, data: data4, out: run }))).rejects.toThrow(other);
  await expect(lastValueFrom(fit(grp, { ...quick, data: data4, init: run, out: scratch() }))).rejects.toThrow(
    other,
  );
  await expect(lastValueFrom(predict(grp, { ...weights, inputs: [logs4] }))).rejects.toThrow(
    'four players, and the model is for three',
  );
  await expect(
    lastValueFrom(predict(grp, { ...weights, inputs: [logs3], set: ['reward.pts=[6,4,2,0]'] })),
  ).rejects.toThrow('reward.pts has 4 values');
  expect(() => predictGame(new Grp({ hiddenSize: 2 }), { rounds: [[0, 0, 0, 35000, 35000, 35000]] })).toThrow(
    'The game has three players',
  );
});
