// Rank probabilities, and the reward that Mortal's reinforcement learning takes from them.
import type { GameResult, Rounds } from '@millrace/core';
import { SCORES_AT, SEATS, sum } from '@millrace/core/internal';
import { gameFeatures } from '@millrace/features';
import type { Grp } from '@millrace/models';
import * as tf from '@tensorflow/tfjs';
import { rankProbabilities } from './probabilities.js';

export const DEFAULT_PTS: readonly number[] = [3, 1, -1, -3];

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

function gameLogits(model: Grp, { rounds }: GameToPredict): tf.Tensor2D {
  return model.logits({ values: gameFeatures(rounds), offsets: Int32Array.of(0, rounds.length) });
}

/** Gives its answer at once, so it needs a device other than WebGPU. For one game the CPU is the quickest anyway. */
export function predictGame(model: Grp, game: GameToPredict, options?: RewardOptions): GamePrediction {
  return predictionOf(
    tf.tidy(() => gameLogits(model, game).dataSync<'float32'>()),
    game,
    options,
  );
}

export function predictionOf(
  logits: Float32Array,
  { rounds, rankByPlayer, finalScores }: GameToPredict,
  { pts = DEFAULT_PTS, uniformInit = false }: RewardOptions = {},
): GamePrediction {
  if (pts.length !== SEATS) throw new RangeError('pts must have a value for each of the four places.');
  const probabilities = rankProbabilities(logits);
  if (uniformInit) for (const places of probabilities[0]) places.fill(1 / SEATS);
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
