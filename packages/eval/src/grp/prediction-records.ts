// A game's prediction as one record, which has the same keys in JSON and in Parquet.
import { type GameResult, ORDERS_OF, type Rounds } from '@millrace/core';
import { numbers, parquetPieces, texts } from '@millrace/core/internal';
import type { Grp } from '@millrace/models';
import { valuesOf } from '@millrace/tensor/internal';
import { Bool, type Data, Field, List, makeData, RecordBatch, util } from 'apache-arrow';
import { logitsOf, predictionOf, type RewardOptions } from './predict.js';

/** About 3 MB. */
const GROUP_GAMES = 2048;

type SourcedGame = { readonly source: string; readonly rounds: Rounds } & Partial<GameResult>;

/** The shapes are those of `GamePrediction`. */
export interface PredictionRecord {
  readonly source: string;
  readonly finished: boolean;
  readonly rounds: Rounds;
  readonly rank_probabilities: number[][][];
  readonly expected_points: number[][];
  readonly rewards: number[][];
  readonly score_changes: number[][];
  readonly final_scores?: readonly number[];
  readonly rank_by_player?: readonly number[];
}

/** For at least one game, in one pass of the network. */
export async function predictionRecords(
  model: Grp,
  games: readonly SourcedGame[],
  options: RewardOptions,
): Promise<PredictionRecord[]> {
  const offsets = new Int32Array(games.length + 1);
  games.forEach(({ rounds }, i) => (offsets[i + 1] = offsets[i] + rounds.length));
  const [allRounds, orders] = [games.flatMap(({ rounds }) => rounds), ORDERS_OF[model.config.players].length];
  const logits = await valuesOf(() => logitsOf(model, allRounds, offsets));
  return games.map((game, i) => {
    const prediction = predictionOf(
      logits.subarray(offsets[i] * orders, offsets[i + 1] * orders),
      game,
      options,
    );
    return {
      source: game.source,
      finished: game.finalScores !== undefined,
      rounds: game.rounds,
      rank_probabilities: prediction.rankProbabilities,
      expected_points: prediction.expectedPoints,
      rewards: prediction.rewards,
      score_changes: prediction.scoreChanges,
      final_scores: game.finalScores,
      rank_by_player: game.rankByPlayer,
    };
  });
}

type Nested = number | readonly Nested[] | undefined;

/** A column of lists that nest `depth` deep. A missing list is null. */
function lists(
  rows: readonly Nested[],
  depth: number,
  Values: typeof Int32Array | typeof Float32Array,
): Data {
  if (depth === 0) return numbers(new Values(rows as number[]));
  const [items, valueOffsets] = [[] as Nested[], new Int32Array(rows.length + 1)];
  for (let row = 0; row < rows.length; row++) {
    for (const item of (rows[row] ?? []) as Nested[]) items.push(item);
    valueOffsets[row + 1] = items.length;
  }
  const child = lists(items, depth - 1, Values);
  const nullBitmap = rows.includes(undefined) ? util.packBools(rows.map(Boolean)) : undefined;
  const type = new List(new Field('item', child.type, true));
  return makeData({ type, length: rows.length, valueOffsets, child, nullBitmap });
}

function toArrow(records: readonly PredictionRecord[]): RecordBatch {
  const column = <Key extends keyof PredictionRecord>(key: Key): PredictionRecord[Key][] =>
    records.map((record) => record[key]);
  return new RecordBatch({
    source: texts(column('source')),
    finished: makeData({
      type: new Bool(),
      length: records.length,
      data: util.packBools(column('finished')),
    }),
    rounds: lists(column('rounds'), 2, Int32Array),
    rank_probabilities: lists(column('rank_probabilities'), 3, Float32Array),
    expected_points: lists(column('expected_points'), 2, Float32Array),
    rewards: lists(column('rewards'), 2, Float32Array),
    score_changes: lists(column('score_changes'), 2, Int32Array),
    final_scores: lists(column('final_scores'), 1, Int32Array),
    rank_by_player: lists(column('rank_by_player'), 1, Int32Array),
  });
}

export function encodePredictions(batches: AsyncIterable<PredictionRecord[]>): AsyncIterable<Uint8Array> {
  async function* converted(): AsyncGenerator<RecordBatch> {
    for await (const records of batches) yield toArrow(records);
  }
  return parquetPieces(converted(), GROUP_GAMES);
}
