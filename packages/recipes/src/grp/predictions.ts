// Each round's expected places and rewards, for game logs.
import { UserError } from '@millrace/core';
import type { PredictionRecord } from '@millrace/eval';
import { predictionRecords } from '@millrace/eval/internal';
import { type GameSoFar, readGamesSoFar } from '@millrace/ingest';
import type { Grp } from '@millrace/models';
import type { PredictContext, PredictRequest } from '../recipe.js';
import { trackSkips } from '../skipping.js';
import type { GrpSettings } from './settings.js';

const BATCH_ROUNDS = 1024;

export async function* predict(
  network: Grp,
  { inputs = [], encoding, acceptDamaged, onSkip }: PredictRequest,
  { settings: { reward } }: PredictContext<GrpSettings>,
): AsyncGenerator<PredictionRecord[]> {
  if (inputs.length === 0) throw new UserError('Name the game logs to predict, after the weights.');
  const options = { pts: reward.pts, uniformInit: reward.uniform_init };
  const { skip, refusal } = trackSkips(onSkip);
  const reading = { players: network.config.players, encoding, acceptDamaged, onSkip: onSkip && skip };
  const batch: GameSoFar[] = [];
  let [rounds, isEmpty] = [0, true];
  for await (const game of readGamesSoFar(inputs, reading)) {
    isEmpty = false;
    batch.push(game);
    if ((rounds += game.rounds.length) < BATCH_ROUNDS) continue;
    yield await predictionRecords(network, batch.splice(0), options);
    rounds = 0;
  }
  if (isEmpty) throw refusal(`There are no games in ${inputs.join(', ')}.`);
  if (batch.length > 0) yield await predictionRecords(network, batch, options);
}
