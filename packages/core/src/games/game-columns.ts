// The Arrow layout of game shards, in both directions.
import { type Data, RecordBatch } from 'apache-arrow';
import { fixedLists, lists, texts } from '../shards/arrow-columns.js';
import { labelOf, ROUND_WIDTH, SEATS } from './game.js';

/** A game whose numbers lie in one array: its rounds' rows, then the final scores, then the ranks. */
export interface FlatGame {
  readonly source: string;
  readonly numbers: Int32Array;
}

export function roundsIn({ numbers }: FlatGame): number {
  return (numbers.length - 2 * SEATS) / ROUND_WIDTH;
}

export function gamesToArrow(games: readonly FlatGame[]): RecordBatch {
  const offsets = new Int32Array(games.length + 1);
  games.forEach((game, i) => (offsets[i + 1] = offsets[i] + roundsIn(game)));
  const rounds = new Int32Array(offsets[games.length] * ROUND_WIDTH);
  const finalScores = new Int32Array(games.length * SEATS);
  const ranks = new Int8Array(games.length * SEATS);
  games.forEach(({ numbers }, i) => {
    const resultAt = numbers.length - 2 * SEATS;
    rounds.set(numbers.subarray(0, resultAt), offsets[i] * ROUND_WIDTH);
    for (let seat = 0; seat < SEATS; seat++) {
      finalScores[i * SEATS + seat] = numbers[resultAt + seat];
      ranks[i * SEATS + seat] = numbers[resultAt + SEATS + seat];
    }
  });
  return new RecordBatch({
    source: texts(games.map((game) => game.source)),
    rounds: lists(fixedLists(rounds, ROUND_WIDTH), offsets),
    final_scores: fixedLists(finalScores, SEATS),
    rank_by_player: fixedLists(ranks, SEATS),
  });
}

/** A game as a stretch of its row group's rounds. */
export interface GameView {
  /** [rounds, 7], in points. The game has the rows from `start` up to `end`. */
  readonly rounds: ArrayLike<number>;
  readonly start: number;
  readonly end: number;
  /** Its finishing order, as an index into `RANK_ORDERS`. */
  readonly label: number;
}

/** The columns that `gameViews` reads. */
export const GAME_VIEW_COLUMNS = ['rounds', 'rank_by_player'] as const;

/** Row access without Arrow's per-value getters, which cost more than a training step. */
export function gameViews(batch: RecordBatch): (row: number) => GameView {
  const [roundsColumn, ranksColumn] = GAME_VIEW_COLUMNS.map((name): Data => {
    const column = batch.getChild(name);
    if (!column) throw new TypeError(`The batch has no "${name}" column.`);
    return column.data[0] as Data;
  });
  const offsets = roundsColumn.valueOffsets as Int32Array;
  const rounds = roundsColumn.children[0].children[0].values as Int32Array;
  const ranks = ranksColumn.children[0].values as Int8Array;
  const ranksOf = [0, 0, 0, 0];
  // In stored order, where a shuffled reader would miss the cache for each.
  const labels = new Uint8Array(batch.numRows);
  for (let row = 0; row < labels.length; row++) {
    for (let seat = 0; seat < SEATS; seat++) ranksOf[seat] = ranks[row * SEATS + seat];
    labels[row] = labelOf(ranksOf);
  }
  return (row) => ({ rounds, start: offsets[row], end: offsets[row + 1], label: labels[row] });
}
