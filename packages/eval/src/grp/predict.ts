// Rank probabilities, and the reward that Mortal's reinforcement learning takes from them.
import { type GameResult, type Players, type Rounds, UserError } from '@millrace/core';
import { playersInRow, SCORES_AT, sum } from '@millrace/core/internal';
import { gameFeatures } from '@millrace/features';
import type { Grp } from '@millrace/models';
import { requirePlayers } from '@millrace/models/internal';
import * as tf from '@tensorflow/tfjs';
import { rankProbabilities } from './probabilities.js';

/** Those for four are Mortal's. Both add up to zero, with two points between places. */
const DEFAULT_PTS = { 3: [2, 0, -2], 4: [3, 1, -1, -3] };

/** What each place is worth: `pts`, or else the default. */
export function ptsFor(players: Players, pts: readonly number[] = DEFAULT_PTS[players]): number[] {
  if (pts.length === players) return [...pts];
  throw new UserError(
    `reward.pts has ${pts.length} values, but must have one for each of the ${players} places.`,
  );
}

export interface RewardOptions {
  /** What each place is worth, first to last. */
  readonly pts?: readonly number[];
  /** Take every place to be equally likely before the first round. */
  readonly uniformInit?: boolean;
}

/** T rounds. The last round of an unfinished game has no reward or change yet, which leaves T - 1 of those. */
export interface GamePrediction {
  /** [T][seat][place], as each round starts. */
  readonly rankProbabilities: number[][][];
  /** [T][seat] */
  readonly expectedPoints: number[][];
  /** [T][seat]: the change in expected points over each round. */
  readonly rewards: number[][];
  /** [T][seat]: the change in score over each round, in points. */
  readonly scoreChanges: number[][];
}

function changes(rows: readonly (readonly number[])[]): number[][] {
  return rows.slice(1).map((row, before) => row.map((value, seat) => value - rows[before][seat]));
}

type GameToPredict = { readonly rounds: Rounds } & Partial<GameResult>;

/** For games laid end to end. */
export function logitsOf(model: Grp, rounds: Rounds, offsets: Int32Array): tf.Tensor2D {
  const values = gameFeatures(rounds);
  if (rounds.length > 0) requirePlayers(model.config, playersInRow(rounds[0].length), 'The game has');
  return model.logits({ values, offsets });
}

/** Gives its answer at once, so it needs a device other than WebGPU. For one game the CPU is the quickest anyway. */
export function predictGame(model: Grp, game: GameToPredict, options?: RewardOptions): GamePrediction {
  return predictionOf(
    tf.tidy(() => logitsOf(model, game.rounds, Int32Array.of(0, game.rounds.length)).dataSync<'float32'>()),
    game,
    options,
  );
}

export function predictionOf(
  logits: Float32Array,
  { rounds, rankByPlayer, finalScores }: GameToPredict,
  { pts: given, uniformInit = false }: RewardOptions = {},
): GamePrediction {
  const players = playersInRow(rounds[0].length);
  const pts = ptsFor(players, given);
  const probabilities = rankProbabilities(logits, players);
  if (uniformInit) for (const places of probabilities[0]) places.fill(1 / players);
  const expectedPoints = probabilities.map((seats) =>
    seats.map((places) => sum(places.map((chance, place) => chance * pts[place]))),
  );
  const scores = rounds.map((row) => row.slice(SCORES_AT));
  return {
    rankProbabilities: probabilities,
    expectedPoints,
    rewards: changes(
      rankByPlayer ? [...expectedPoints, rankByPlayer.map((place) => pts[place])] : expectedPoints,
    ),
    scoreChanges: changes(finalScores ? [...scores, finalScores] : scores),
  };
}
