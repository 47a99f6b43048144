// Whole games by Tenhou's flow and payments. Who wins, and how much, is drawn at random with about the
// frequencies of strong human play; nobody plays tiles here.
import type { Players, Random } from '@millrace/core';
import { ranksOf, sum } from '@millrace/core/lean';
import { STARTING_SCORE, STICK } from './scorekeeper.js';

/** A ron pays 4 times a hand's basic points, or 6 times to the dealer. */
const BASIC_POINTS = [240, 320, 480, 640, 960, 1280, 1920, 2000, 3000, 4000, 8000];

/** `hands` are the shares of wins that have those points, and `noten` is paid at a draw. */
const PLAY = {
  3: {
    targetScore: 40_000,
    noten: 2000,
    hands: [0.032, 0.033, 0.063, 0.078, 0.089, 0.125, 0.095, 0.283, 0.154, 0.045, 0.003],
    chances: { abortive: 0.03, riichi: 0.25, draw: 0.13, selfDraw: 0.51 },
  },
  4: {
    targetScore: 30_000,
    noten: 3000,
    hands: [0.13, 0.04, 0.16, 0.07, 0.15, 0.11, 0.09, 0.17, 0.067, 0.011, 0.002],
    chances: { abortive: 0.006, riichi: 0.18, draw: 0.155, selfDraw: 0.41 },
  },
};

const seatsOf = (players: Players): number[] => [0, 1, 2, 3].slice(0, players);

export interface Result {
  /** Absent in a draw. The two are equal for a self-draw. */
  readonly winner?: number;
  readonly payer?: number;
  readonly deltas: number[];
}

export interface SimulatedRound {
  /** [round, honba, kyotaku, each seat's score] */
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

/** With three players nobody pays the empty seat's share, so a self-draw is worth less than a ron. */
function win(
  random: Random,
  { players, dealer }: { readonly players: Players; readonly dealer: number },
  winner: number,
  payer: number,
  honba: number,
  sticks: number,
): Result {
  const basic = BASIC_POINTS[weighted(random, PLAY[players].hands)];
  const pay = (times: number): number => Math.ceil((basic * times) / 100) * 100;
  const deltas = seatsOf(players).map((seat) => {
    if (seat === winner) return 0;
    if (payer === winner) return -pay(dealer === winner || dealer === seat ? 2 : 1) - 100 * honba;
    return seat === payer ? -pay(dealer === winner ? 6 : 4) - 100 * (players - 1) * honba : 0;
  });
  deltas[winner] = sticks * STICK - sum(deltas);
  return { winner, payer, deltas };
}

function playRound(
  random: Random,
  players: Players,
  row: number[],
): SimulatedRound & { dealerStays: boolean } {
  const [round, honba, kyotaku, ...scores] = row;
  const [seats, dealer, { noten, chances }] = [seatsOf(players), round % players, PLAY[players]];
  const chance = (probability: number): boolean => random.float() < probability;
  if (chance(chances.abortive)) {
    const results = [{ deltas: seats.map(() => 0) }];
    return { row, riichi: [], riichiDealtIn: false, abortive: true, results, dealerStays: true };
  }
  const riichi = seats.filter((seat) => scores[seat] >= STICK && chance(chances.riichi));
  const common = { row, riichi, riichiDealtIn: false, abortive: false };
  if (chance(chances.draw)) {
    const ready = seats.filter((seat) => riichi.includes(seat) || chance(0.3));
    const share = (seat: number): number =>
      ready.includes(seat) ? noten / ready.length : -noten / (players - ready.length);
    const deltas = seats.map((seat) => (ready.length % players === 0 ? 0 : share(seat)));
    return { ...common, results: [{ deltas }], dealerStays: ready.includes(dealer) };
  }
  const winner = weighted(
    random,
    seats.map((seat) => (riichi.includes(seat) ? 3.5 : 1) * (seat === dealer ? 1.1 : 1)),
  );
  const payer = chance(chances.selfDraw) ? winner : (winner + 1 + random.below(players - 1)) % players;
  const results = [win(random, { players, dealer }, winner, payer, honba, kyotaku + riichi.length)];
  // The second winner of a double ron sits further from the payer, and gets neither honba nor sticks.
  const next = (winner + 1) % players;
  if (payer !== winner && payer !== next && chance(0.012))
    results.push(win(random, { players, dealer }, next, payer, 0, 0));
  const riichiDealtIn = payer !== winner && !riichi.includes(payer) && scores[payer] >= STICK && chance(0.04);
  return {
    ...common,
    riichiDealtIn,
    results,
    dealerStays: results.some((result) => result.winner === dealer),
  };
}

export function simulateGame(random: Random, players: Players): SimulatedGame {
  const rounds: SimulatedRound[] = [];
  const scores = seatsOf(players).map((): number => STARTING_SCORE[players]);
  // The last rounds of South and of West.
  const [lastRegularRound, lastRound] = [2 * players - 1, 3 * players - 1];
  let [round, honba, sticks] = [0, 0, 0];
  for (let isOver = false; !isOver;) {
    const played = playRound(random, players, [round, honba, sticks, ...scores]);
    rounds.push(played);
    for (const seat of played.riichi) scores[seat] -= STICK;
    for (const { deltas } of played.results) deltas.forEach((delta, seat) => (scores[seat] += delta));
    const isDraw = played.results[0].winner === undefined;
    sticks = isDraw ? sticks + played.riichi.length : 0;
    honba = isDraw || played.dealerStays ? honba + 1 : 0;

    const hasWon = Math.max(...scores) >= PLAY[players].targetScore;
    const dealerLeads = ranksOf(scores)[round % players] === 0;
    const isDecided = played.dealerStays
      ? hasWon && dealerLeads && !played.abortive
      : hasWon || round === lastRound;
    isOver = Math.min(...scores) < 0 || (round >= lastRegularRound && isDecided);
    if (!played.dealerStays) round++;
  }
  scores[ranksOf(scores).indexOf(0)] += sticks * STICK;
  return { rounds, finalScores: scores };
}
