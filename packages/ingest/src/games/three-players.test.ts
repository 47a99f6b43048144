import { openShards } from '@millrace/core';
import { playersOf } from '@millrace/core/internal';
import { from, lastValueFrom } from 'rxjs';
import { describe, expect, test } from 'vitest';
import { scratch } from '#support/scratch.js';
import {
  asTenhouJson,
  asTenhouXml,
  eventsOf,
  linesOf,
  simulated,
  withRunningScores,
} from '../testing/logs.js';
import { writeGames } from './convert.js';
import { read } from './worker.js';

function outcome(text, players = 3) {
  const { numbers, skipped } = read({
    items: [{ source: 'log', content: Buffer.from(text) }],
    players,
    eastOnly: false,
  });
  const all = [...numbers];
  return skipped.get(0) ?? { rounds: all.slice(0, -6), finalScores: all.slice(-6, -3), ranks: all.slice(-3) };
}

const inFourSlots = (log) =>
  linesOf(
    eventsOf(log).map(({ names, scores, deltas, ...event }) => ({
      ...event,
      names: names && [...names, ''],
      scores: scores && [...scores, 0],
      deltas: deltas && [...deltas, 0],
    })),
  );

/** Each takes a simulated game of `players`. */
const formatsFor = (players) => ({
  mjai: ({ log }) => log,
  'mjai whose rounds start without scores': ({ game, log }) =>
    linesOf(
      withRunningScores(eventsOf(log), game.finalScores).map((event) =>
        event.type === 'start_kyoku' ? { ...event, scores: undefined } : event,
      ),
    ),
  'Tenhou XML': ({ game }) => asTenhouXml(game, players === 3 ? 185 : 169),
  'tenhou.net/6': ({ game }) => JSON.stringify(asTenhouJson(game, players === 3 ? '三鳳南喰赤' : '鳳南喰赤')),
});

test.each(
  Object.entries({
    ...formatsFor(3),
    'mjai with four slots and kita': ({ log }) => inFourSlots(log).replaceAll('nukidora', 'kita'),
    'tenhou.net/6 without the empty seat or the rules'({ game }) {
      const { log, sc } = asTenhouJson(game);
      const short = log.map((entry) => entry.toSpliced(13, 3).with(1, entry[1].slice(0, 3)));
      return JSON.stringify({ log: short, sc: sc.slice(0, 6) });
    },
  }),
)('%s gives the game that three played, and otherwise names the flag', (_, render) => {
  for (let index = 0; index < 60; index++) {
    const played = simulated(index, index < 4, 3);
    const [{ rounds, finalScores }, text] = [played.game, render(played)];
    expect(outcome(text)).toMatchObject({ rounds: rounds.flatMap(({ row }) => row), finalScores });
    expect(outcome(text, 4)).toMatchObject({
      reason: 'three-player',
      detail: expect.stringMatching(/ with --players 3$/),
    });
  }
});

test.each(Object.entries(formatsFor(4)))(
  'a four-player game in %s is not taken for one of three',
  (_, render) => {
    expect(outcome(render(simulated(1)))).toMatchObject({
      reason: 'four-player',
      detail: expect.stringMatching(/without --players 3$/),
    });
  },
);

describe('a last round', () => {
  const lastRound = (bakaze, kyoku, scores, ...events) =>
    outcome(
      linesOf([
        { type: 'start_game' },
        { type: 'start_kyoku', bakaze, kyoku, honba: 0, kyotaku: 0, scores },
        ...events,
        { type: 'end_game' },
      ]),
    );
  const draw = (...deltas) => ({ type: 'ryukyoku', deltas });
  const scores = [20000, 42500, 42500];

  test('gives a tie for first, and so the leftover stick, to the lower seat', () => {
    expect(lastRound('S', 3, scores, { type: 'reach_accepted', actor: 0 }, draw(2000, -1000, -1000))).toEqual(
      {
        rounds: [5, 0, 0, ...scores],
        finalScores: [21000, 42500, 41500],
        ranks: [2, 0, 1],
      },
    );
  });

  test('in North is numbered as in West', () => {
    expect(['W', 'N'].map((wind) => lastRound(wind, 2, scores, draw(0, 0, 0)).rounds[0])).toEqual([7, 7]);
  });

  test('before South 3 ends an East-only game', () => {
    expect(lastRound('S', 2, scores, draw(0, 0, 0)).reason).toBe('east-only');
  });

  test('is corrupt if the empty seat deals, pays or declares riichi', () => {
    const games = [
      lastRound('S', 4, scores, draw(0, 0, 0)),
      lastRound('S', 3, scores, draw(1000, 0, 0, -1000)),
      lastRound('S', 3, scores, { type: 'reach_accepted', actor: 3 }, draw(0, 0, 0)),
    ];
    expect(games.map(({ reason }) => reason)).toEqual(['corrupt', 'corrupt', 'corrupt']);
  });
});

test("simulated games have three players' tiles and payments", () => {
  expect(simulated(0, true, 3).log).toMatch(/nukidora/);
  expect(simulated(0, true, 3).log).not.toMatch(/"[2-8]m/);
  const results = Array.from({ length: 100 }, (_, index) => simulated(index, false, 3).game.rounds)
    .flat()
    .filter(({ row, riichi }) => row[0] % 3 === 0 && row[1] === 1 && row[2] + riichi.length === 0)
    .map(({ results: [{ deltas }] }) => deltas.join());
  // A mangan with one honba by ron and by self-draw, and one player ready at a draw.
  expect(results).toEqual(expect.arrayContaining(['-8200,8200,0', '-4100,6200,-2100', '-1000,-1000,2000']));
});

test("a set of a program's own games has the players of its first, and no others", async () => {
  const gameOf = (index, players) => {
    const { rounds, finalScores } = simulated(index, false, players).game;
    const rankByPlayer = finalScores.map((_, seat) => seat);
    return { source: `game ${index}`, rounds: rounds.map(({ row }) => row), finalScores, rankByPlayer };
  };
  const write = (games, out = scratch()) =>
    lastValueFrom(from(games).pipe(writeGames({ out }))).then(() => out);
  expect(playersOf((await openShards(await write([gameOf(0, 3), gameOf(1, 3)]))).manifest)).toBe(3);
  await expect(write([gameOf(0, 4), gameOf(1, 3)])).rejects.toThrow(
    'game 1: games of three and of four players',
  );
});
