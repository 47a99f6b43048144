import { expect, test } from 'vitest';
import { simulated } from '../testing/logs.js';

const games = Array.from({ length: 3000 }, (_, index) => simulated(index).game);
const mean = (measure) => games.reduce((total, game) => total + Number(measure(game)), 0) / games.length;

test('games follow the flow of a hanchan', () => {
  for (const { rounds, finalScores } of games) {
    const last = rounds.at(-1).row[0];
    const [least, most] = [Math.min(...finalScores), Math.max(...finalScores)];
    expect(least < 0 || last === 11 || (last >= 7 && most >= 30_000)).toBe(true);
    for (const [index, { row }] of rounds.slice(1).entries()) {
      const { row: before, results } = rounds[index];
      const dealerWon = results.some(({ winner }) => winner === before[0] % 4);
      const isDraw = results[0].winner === undefined;
      expect(Math.min(...row.slice(3))).toBeGreaterThanOrEqual(0);
      expect(row[1]).toBe(isDraw || dealerWon ? before[1] + 1 : 0);
      expect(isDraw ? [0, 1] : [dealerWon ? 0 : 1]).toContain(row[0] - before[0]);
    }
  }
});

test('games are about as long as real ones, and have their rare endings', () => {
  expect(mean(({ rounds }) => rounds.length)).toBeCloseTo(10.58, 0);
  expect(mean(({ finalScores }) => Math.min(...finalScores) < 0)).toBeGreaterThan(0.1);
  expect(mean(({ rounds }) => rounds.at(-1).row[0] > 7)).toBeGreaterThan(0.005);
  expect(mean(({ rounds }) => rounds.at(-1).results.length === 2)).toBeGreaterThan(0.001);
});

test('tiles add size and change no score', () => {
  expect(simulated(3, true).game).toEqual(games[3]);
  expect(simulated(3, true).log.length).toBeGreaterThan(4000 * games[3].rounds.length);
});
