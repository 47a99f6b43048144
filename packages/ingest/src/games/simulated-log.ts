// Writes a simulated game as mjai. Tiles are dealt from a real wall and discarded at random, which gives a
// log the size and entropy of a real one; the winning hands are not real hands.
import type { Players, Random } from '@millrace/core';
import { DEFAULT_PLAYERS, permutation, randomFor } from '@millrace/core/lean';
import { type SimulatedGame, simulateGame, type SimulatedRound } from './simulate.js';

const KINDS = [
  ...['m', 'p', 's'].flatMap((suit) => [...'123456789'].map((rank) => rank + suit)),
  ...'ESWNPFC',
];
const HAND_SIZE = 13;
const DRAWS = { 3: 55, 4: 70 };
/** Three players leave out the characters from 2 to 8. */
const isInPlay = (tile: number, players: Players): boolean =>
  players === 4 || !/[2-8]m/.test(KINDS[tile >> 2]);
const tileName = (tile: number): string => KINDS[tile >> 2] + (tile % 36 === 16 && tile < 108 ? 'r' : '');

/** The draws and discards that lead up to the round's result. */
function* turns(round: SimulatedRound, hands: number[][], wall: number[], random: Random): Generator<object> {
  const players = hands.length as Players;
  const dealer = round.row[0] % players;
  const { winner, payer } = round.results[0];
  let count = round.abortive ? 1 : DRAWS[players];
  if (payer !== undefined)
    count = players * (6 + random.below(11)) + ((payer - dealer + players) % players) + 1;
  const riichiTurns = new Map(
    round.riichi.map((seat) => [seat, 2 + random.below(Math.floor(count / players) - 3)]),
  );
  for (let turn = 0; turn < count; turn++) {
    const actor = (dealer + turn) % players;
    const hand = hands[actor];
    const isLast = turn === count - 1;
    let drawn = wall[turn];
    yield { type: 'tsumo', actor, pai: tileName(drawn) };
    // Each North is set aside, and replaced from the end of the wall.
    while (players === 3 && tileName(drawn) === 'N') {
      yield { type: 'nukidora', actor, pai: 'N' };
      drawn = wall.pop() as number;
      yield { type: 'tsumo', actor, pai: tileName(drawn) };
    }
    hand.push(drawn);
    if (isLast && (round.abortive || (winner !== undefined && winner === payer))) return;
    const sinceRiichi = Math.floor(turn / players) - (riichiTurns.get(actor) ?? Infinity);
    if (sinceRiichi === 0 || (isLast && round.riichiDealtIn)) yield { type: 'reach', actor };
    const tsumogiri = sinceRiichi > 0 || random.float() < 0.3;
    const [tile] = hand.splice(tsumogiri ? HAND_SIZE : random.below(HAND_SIZE), 1);
    yield { type: 'dahai', actor, pai: tileName(tile), tsumogiri };
    if (sinceRiichi === 0) yield { type: 'reach_accepted', actor };
  }
}

function* roundEvents(round: SimulatedRound, players: Players, tiles?: Random): Generator<object> {
  const [number, honba, kyotaku, ...scores] = round.row;
  const oya = number % players;
  const start = { type: 'start_kyoku', bakaze: 'ESW'[Math.floor(number / players)] };
  const board = { kyoku: oya + 1, honba, kyotaku, oya, scores };
  if (tiles) {
    const wall = Array.from(permutation(KINDS.length * 4, tiles)).filter((tile) => isInPlay(tile, players));
    const hands = scores.map(() => wall.splice(0, HAND_SIZE).sort((a, b) => a - b));
    yield {
      ...start,
      dora_marker: tileName(wall[DRAWS[players]]),
      ...board,
      tehais: hands.map((hand) => hand.map(tileName)),
    };
    yield* turns(round, hands, wall, tiles);
  } else {
    yield { ...start, ...board };
    for (const actor of round.riichi) yield { type: 'reach_accepted', actor };
  }
  for (const { winner, payer, deltas } of round.results) {
    yield winner === undefined
      ? { type: 'ryukyoku', deltas }
      : { type: 'hora', actor: winner, target: payer, deltas };
  }
  yield { type: 'end_kyoku' };
}

/** Game `index` of a seed's endless series. It has the same scores with and without tiles. */
export function simulatedLog(
  seed: number,
  index: number,
  withTiles: boolean,
  players = DEFAULT_PLAYERS,
): { game: SimulatedGame; log: string } {
  const game = simulateGame(randomFor(seed, 'game', index), players);
  const tiles = withTiles ? randomFor(seed, 'tiles', index) : undefined;
  const events = [
    {
      type: 'start_game',
      names: game.finalScores.map((_, seat) => `simulated ${seat}`),
      seed: [seed, index],
    },
    ...game.rounds.flatMap((round) => [...roundEvents(round, players, tiles)]),
    { type: 'end_game' },
  ];
  return { game, log: events.map((event) => `${JSON.stringify(event)}\n`).join('') };
}
