// Whole games by Tenhou's flow and payments. Who wins, and how much, is drawn at random with about the
// frequencies of strong human play; nobody plays tiles here.
import type { Random } from '@millrace/core';
import { ranksOf, SEATS, sum } from '@millrace/core/lean';
import { STARTING_SCORE, STICK } from './scorekeeper.js';

const [LAST_REGULAR_ROUND, LAST_ROUND, TARGET_SCORE] = [7, 11, 30_000];
const ALL_SEATS = [0, 1, 2, 3];

/** [a hand's basic points, its share of wins]. A ron pays 4 times that, or 6 times to the dealer. */
const HANDS = [
  [240, 0.13],
  [320, 0.04],
  [480, 0.16],
  [640, 0.07],
  [960, 0.15],
  [1280, 0.11],
  [1920, 0.09],
  [2000, 0.17],
  [3000, 0.067],
  [4000, 0.011],
  [8000, 0.002],
];

export interface Result {
  /** Absent in a draw. The two are equal for a self-draw. */
  readonly winner?: number;
  readonly payer?: number;
  readonly deltas: number[];
}

export interface SimulatedRound {
  /** [round, honba, kyotaku, four scores] */
  readonly row: number[];
  /** Seats whose riichi was accepted. */
  readonly riichi: number[];
  /** The payer declared riichi with the very tile that was won on, and so paid no stick. */
  readonly riichiDealtIn: boolean;
  readonly abortive: boolean;
  readonly results: Result[];
}

export interface SimulatedGame {
  readonly rounds: SimulatedRound[];
  readonly finalScores: number[];
}

function weighted(random: Random, weights: readonly number[]): number {
  let left = random.float() * sum(weights);
  return Math.max(
    0,
    weights.findIndex((weight) => (left -= weight) < 0),
  );
}

function win(
  random: Random,
  dealer: number,
  winner: number,
  payer: number,
  honba: number,
  sticks: number,
): Result {
  const [basic] =
    HANDS[
      weighted(
        random,
        HANDS.map(([, share]) => share),
      )
    ];
  const pay = (times: number): number => Math.ceil((basic * times) / 100) * 100;
  const deltas = ALL_SEATS.map((seat) => {
    if (seat === winner) return 0;
    if (payer === winner) return -pay(dealer === winner || dealer === seat ? 2 : 1) - 100 * honba;
    return seat === payer ? -pay(dealer === winner ? 6 : 4) - 300 * honba : 0;
  });
  deltas[winner] = sticks * STICK - sum(deltas);
  return { winner, payer, deltas };
}

function playRound(random: Random, row: number[]): SimulatedRound & { dealerStays: boolean } {
  const [round, honba, kyotaku, ...scores] = row;
  const dealer = round % SEATS;
  const chance = (probability: number): boolean => random.float() < probability;
  if (chance(0.006)) {
    const results = [{ deltas: [0, 0, 0, 0] }];
    return { row, riichi: [], riichiDealtIn: false, abortive: true, results, dealerStays: true };
  }
  const riichi = ALL_SEATS.filter((seat) => scores[seat] >= STICK && chance(0.18));
  const common = { row, riichi, riichiDealtIn: false, abortive: false };
  if (chance(0.155)) {
    const ready = ALL_SEATS.filter((seat) => riichi.includes(seat) || chance(0.3));
    const share = (seat: number): number =>
      ready.includes(seat) ? 3000 / ready.length : -3000 / (SEATS - ready.length);
    const deltas = ALL_SEATS.map((seat) => (ready.length % SEATS === 0 ? 0 : share(seat)));
    return { ...common, results: [{ deltas }], dealerStays: ready.includes(dealer) };
  }
  const winner = weighted(
    random,
    ALL_SEATS.map((seat) => (riichi.includes(seat) ? 3.5 : 1) * (seat === dealer ? 1.1 : 1)),
  );
  const payer = chance(0.41) ? winner : (winner + 1 + random.below(SEATS - 1)) % SEATS;
  const results = [win(random, dealer, winner, payer, honba, kyotaku + riichi.length)];
  // The second winner of a double ron sits further from the payer, and gets neither honba nor sticks.
  const next = (winner + 1) % SEATS;
  if (payer !== winner && payer !== next && chance(0.012))
    results.push(win(random, dealer, next, payer, 0, 0));
  const riichiDealtIn = payer !== winner && !riichi.includes(payer) && scores[payer] >= STICK && chance(0.04);
  return {
    ...common,
    riichiDealtIn,
    results,
    dealerStays: results.some((result) => result.winner === dealer),
  };
}

export function simulateGame(random: Random): SimulatedGame {
  const rounds: SimulatedRound[] = [];
  const scores = ALL_SEATS.map(() => STARTING_SCORE);
  let [round, honba, sticks] = [0, 0, 0];
  for (let isOver = false; !isOver;) {
    const played = playRound(random, [round, honba, sticks, ...scores]);
    rounds.push(played);
    for (const seat of played.riichi) scores[seat] -= STICK;
    for (const { deltas } of played.results) deltas.forEach((delta, seat) => (scores[seat] += delta));
    const isDraw = played.results[0].winner === undefined;
    sticks = isDraw ? sticks + played.riichi.length : 0;
    honba = isDraw || played.dealerStays ? honba + 1 : 0;

    const hasWon = Math.max(...scores) >= TARGET_SCORE;
    const dealerLeads = ranksOf(scores)[round % SEATS] === 0;
    const isDecided = played.dealerStays
      ? hasWon && dealerLeads && !played.abortive
      : hasWon || round === LAST_ROUND;
    isOver = Math.min(...scores) < 0 || (round >= LAST_REGULAR_ROUND && isDecided);
    if (!played.dealerStays) round++;
  }
  scores[ranksOf(scores).indexOf(0)] += sticks * STICK;
  return { rounds, finalScores: scores };
}
