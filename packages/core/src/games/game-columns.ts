// The Arrow layout of game shards, in both directions.
import {
  type Data,
  Field,
  FixedSizeList,
  Int32,
  Int8,
  List,
  makeData,
  RecordBatch,
  Utf8,
  vectorFromArray,
} from 'apache-arrow';
import { type Game, ROUND_WIDTH, SEATS } from './game.js';

const itemOf = (child: Data): Field => new Field('item', child.type);

function fixedLists(values: Int32Array | Int8Array, width: number): Data {
  const child =
    values instanceof Int32Array
      ? makeData({ type: new Int32(), data: values })
      : makeData({ type: new Int8(), data: values });
  return makeData({ type: new FixedSizeList(width, itemOf(child)), length: values.length / width, child });
}

export function gamesToArrow(games: readonly Game[]): RecordBatch {
  const offsets = new Int32Array(games.length + 1);
  games.forEach((game, i) => (offsets[i + 1] = offsets[i] + game.rounds.length));
  const rounds = new Int32Array(offsets[games.length] * ROUND_WIDTH);
  const finalScores = new Int32Array(games.length * SEATS);
  const ranks = new Int8Array(games.length * SEATS);
  games.forEach((game, i) => {
    let at = offsets[i] * ROUND_WIDTH;
    for (const row of game.rounds) for (const value of row) rounds[at++] = value;
    finalScores.set(game.finalScores, i * SEATS);
    ranks.set(game.rankByPlayer, i * SEATS);
  });
  const child = fixedLists(rounds, ROUND_WIDTH);
  const sources = games.map((game) => game.source);
  return new RecordBatch({
    source: vectorFromArray(sources, new Utf8()).data[0],
    rounds: makeData({ type: new List(itemOf(child)), length: games.length, valueOffsets: offsets, child }),
    final_scores: fixedLists(finalScores, SEATS),
    rank_by_player: fixedLists(ranks, SEATS),
  });
}

/** A game as views into its row group. */
export interface GameView {
  /** [rounds, 7], in points. */
  readonly rounds: Int32Array;
  readonly rankByPlayer: Int8Array;
}

/** The columns that `gameViews` reads. */
export const GAME_VIEW_COLUMNS = ['rounds', 'rank_by_player'] as const;

/** Row access without Arrow's per-value getters, which cost more than a training step. */
export function gameViews(batch: RecordBatch): (row: number) => GameView {
  const [roundsColumn, ranksColumn] = GAME_VIEW_COLUMNS.map((name): Data => {
    const column = batch.getChild(name);
    if (!column) throw new TypeError(`The batch has no "${name}" column.`);
    return column.data[0];
  });
  const offsets = roundsColumn.valueOffsets as Int32Array;
  const rounds = roundsColumn.children[0].children[0].values as Int32Array;
  const ranks = ranksColumn.children[0].values as Int8Array;
  return (row) => ({
    rounds: rounds.subarray(offsets[row] * ROUND_WIDTH, offsets[row + 1] * ROUND_WIDTH),
    rankByPlayer: ranks.subarray(row * SEATS, (row + 1) * SEATS),
  });
}
