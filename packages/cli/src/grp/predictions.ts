// What `millrace predict` prints for games.
import { UserError } from '@millrace/core';
import { SCORES_AT } from '@millrace/core/internal';
import type { GamePrediction } from '@millrace/eval';
import { gameLogits, predictionOf, roundName } from '@millrace/eval/internal';
import { type GameSoFar, readGamesSoFar } from '@millrace/ingest';
import type { Grp } from '@millrace/models';
import { valuesOf } from '@millrace/tensor/internal';
import type { Prediction, PredictRequest } from '../model-entry.js';
import { type Lines, percent, table } from '../terminal.js';
import type { GrpSettings } from './settings.js';

const signed = (value?: number): string =>
  value === undefined ? '' : `${value < 0 ? '' : '+'}${value.toFixed(3)}`;

function gameTable(
  { source, rounds, finalScores, rankByPlayer }: GameSoFar,
  prediction: GamePrediction,
): Lines {
  const rows = rounds.flatMap((row, at) =>
    prediction.rankProbabilities[at].map((places, seat) => [
      seat === 0 ? `${roundName(row[0])}-${row[1]}` : '',
      String(seat),
      String(row[SCORES_AT + seat]),
      ...places.map(percent),
      signed(prediction.expectedPoints[at][seat]),
      signed(prediction.rewards.at(at)?.[seat]),
    ]),
  );
  const ending =
    finalScores && rankByPlayer
      ? `Final scores ${finalScores.join(' ')}; places ${rankByPlayer.map((rank) => rank + 1).join(' ')}.`
      : 'The game is not finished.';
  return [
    source,
    table([['round', 'seat', 'score', '1st', '2nd', '3rd', '4th', 'expected', 'reward'], ...rows]),
    ending,
  ];
}

export async function predict(
  network: Grp,
  { inputs }: PredictRequest,
  { reward }: GrpSettings,
): Promise<Prediction> {
  if (inputs.length === 0) throw new UserError('Name the game logs to predict, after the weights.');
  const results: [GameSoFar, GamePrediction][] = [];
  for await (const game of readGamesSoFar(inputs)) {
    const logits = await valuesOf(() => gameLogits(network, game));
    results.push([game, predictionOf(logits, game, { pts: reward.pts, uniformInit: reward.uniform_init })]);
  }
  const games = results.map(([game, prediction]) => ({
    source: game.source,
    finished: game.finalScores !== undefined,
    rounds: game.rounds,
    rank_probabilities: prediction.rankProbabilities,
    expected_points: prediction.expectedPoints,
    rewards: prediction.rewards,
    score_changes: prediction.scoreChanges,
    final_scores: game.finalScores,
    rank_by_player: game.rankByPlayer,
  }));
  return {
    json: { pts: reward.pts, games },
    text: () => results.flatMap((result) => ['', gameTable(...result)]).slice(1),
  };
}
