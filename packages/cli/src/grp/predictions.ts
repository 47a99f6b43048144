// What `millrace predict` gives for games. It holds one batch of them at a time, so a corpus may have any size.
import { extname } from 'node:path';
import { UserError } from '@millrace/core';
import { SCORES_AT } from '@millrace/core/internal';
import {
  encodePredictions,
  type PredictionRecord,
  predictionRecords,
  roundName,
} from '@millrace/eval/internal';
import { type GameSoFar, readGamesSoFar } from '@millrace/ingest';
import type { Grp } from '@millrace/models';
import type { Prediction, PredictRequest } from '../model-entry.js';
import type { OutputFile } from '../output-file.js';
import { Progress } from '../progress.js';
import { SkippedInputs } from '../skipped-inputs.js';
import { count, counted, type Lines, percent, table, textOf } from '../terminal.js';
import type { GrpSettings } from './settings.js';

const BATCH_ROUNDS = 1024;

type Batches = AsyncIterable<PredictionRecord[]>;

async function* predictionsOf(
  network: Grp,
  games: AsyncIterable<GameSoFar>,
  { reward }: GrpSettings,
): Batches {
  const options = { pts: reward.pts, uniformInit: reward.uniform_init };
  const batch: GameSoFar[] = [];
  let rounds = 0;
  for await (const game of games) {
    batch.push(game);
    if ((rounds += game.rounds.length) < BATCH_ROUNDS) continue;
    yield await predictionRecords(network, batch.splice(0), options);
    rounds = 0;
  }
  if (batch.length > 0) yield await predictionRecords(network, batch, options);
}

const signed = (value?: number): string =>
  value === undefined ? '' : `${value < 0 ? '' : '+'}${value.toFixed(3)}`;

function gameTable(game: PredictionRecord): Lines {
  const { final_scores, rank_by_player } = game;
  const rows = game.rounds.flatMap((row, at) =>
    game.rank_probabilities[at].map((places, seat) => [
      seat === 0 ? `${roundName(row[0])}-${row[1]}` : '',
      String(seat),
      String(row[SCORES_AT + seat]),
      ...places.map(percent),
      signed(game.expected_points[at][seat]),
      signed(game.rewards.at(at)?.[seat]),
    ]),
  );
  return [
    game.source,
    table([['round', 'seat', 'score', '1st', '2nd', '3rd', '4th', 'expected', 'reward'], ...rows]),
    final_scores && rank_by_player
      ? `Final scores ${final_scores.join(' ')}; places ${rank_by_player.map((rank) => rank + 1).join(' ')}.`
      : 'The game is not finished.',
  ];
}

/** Nothing is printed before the first batch is whole, so a mistake in a few inputs leaves stdout empty. */
async function* printed(batches: Batches, pts: readonly number[], json = false): AsyncGenerator<string> {
  const [start, between, end] = json
    ? [`{"pts":${JSON.stringify(pts)},"games":[`, ',', ']}\n']
    : ['', '\n', ''];
  let isFirst = true;
  for await (const batch of batches) {
    const games = batch.map((game) => (json ? JSON.stringify(game) : textOf(gameTable(game))));
    yield (isFirst ? start : between) + games.join(between);
    isFirst = false;
  }
  yield end;
}

async function* jsonLines(batches: Batches): AsyncGenerator<string> {
  for await (const batch of batches) yield batch.map((game) => `${JSON.stringify(game)}\n`).join('');
}

const FORMATS: Partial<Record<string, (batches: Batches) => AsyncIterable<Uint8Array | string>>> = {
  '.parquet': encodePredictions,
  '.jsonl': jsonLines,
  '.ndjson': jsonLines,
};

/** Returns how many games it wrote. */
async function write(out: OutputFile, batches: Batches): Promise<number> {
  const encode = FORMATS[extname(out.path).toLowerCase()];
  if (!encode)
    throw new UserError(`--out ${out.path}: the name must end in ${Object.keys(FORMATS).join(', ')}.`);
  const progress = new Progress('predict');
  let games = 0;
  async function* shown(): Batches {
    for await (const batch of batches) {
      games += batch.length;
      progress.update(games, Infinity, (seconds) => `${count(games)} games, ${count(games / seconds)}/s`);
      yield batch;
    }
  }
  await out.write(encode(shown())).finally(() => progress.clear());
  return games;
}

export async function predict(
  network: Grp,
  { inputs, out, json, encoding, acceptDamaged }: PredictRequest,
  settings: GrpSettings,
): Promise<Prediction | AsyncIterable<string>> {
  if (inputs.length === 0) throw new UserError('Name the game logs to predict, after the weights.');
  const { pts } = settings.reward;
  const skipped = new SkippedInputs();
  async function* games(): AsyncGenerator<GameSoFar> {
    let isEmpty = true;
    // One bad log must not cost the rewards of a whole corpus.
    for await (const game of readGamesSoFar(inputs, {
      encoding,
      acceptDamaged,
      onSkip: out && skipped.add,
    })) {
      isEmpty = false;
      yield game;
    }
    if (isEmpty) throw skipped.refusal(`There are no games in ${inputs.join(', ')}.`);
  }
  const batches = predictionsOf(network, games(), settings);
  if (!out) return printed(batches, pts, json);
  const rows = await write(out, batches);
  return {
    json: { out: out.path, rows, pts, ...skipped.report() },
    text: () => `Wrote the predictions for ${counted(rows, 'game')} to ${out.path}.`,
  };
}
