// The Arrow layout of game shards, in both directions.
import { type Data, type FixedSizeList, RecordBatch } from 'apache-arrow';
import { fixedLists, lists, texts } from '../shards/arrow-columns.js';
import type { Manifest } from '../shards/manifest.js';
import { DEFAULT_PLAYERS, labelOf, type Players, roundWidth } from './game.js';

/** A game whose numbers lie in one array: its rounds' rows, then the final scores, then the ranks. */
export interface FlatGame {
  readonly source: string;
  readonly players: Players;
  readonly numbers: Int32Array;
}

/** For the manifest, which names only a number of players other than the default. */
export const aboutGames = (players: Players): { players: Players } | undefined =>
  players === DEFAULT_PLAYERS ? undefined : { players };

export const playersOf = ({ about }: Pick<Manifest, 'about'>): Players =>
  (about as ReturnType<typeof aboutGames>)?.players === 3 ? 3 : DEFAULT_PLAYERS;

export function roundsIn({ players, numbers }: FlatGame): number {
  return (numbers.length - 2 * players) / roundWidth(players);
}

/** The games have one number of players. */
export function gamesToArrow(games: readonly FlatGame[]): RecordBatch {
  const players = games.at(0)?.players ?? DEFAULT_PLAYERS;
  const width = roundWidth(players);
  const offsets = new Int32Array(games.length + 1);
  games.forEach((game, i) => (offsets[i + 1] = offsets[i] + roundsIn(game)));
  const rounds = new Int32Array(offsets[games.length] * width);
  const finalScores = new Int32Array(games.length * players);
  const ranks = new Int8Array(games.length * players);
  games.forEach(({ numbers }, i) => {
    const resultAt = numbers.length - 2 * players;
    rounds.set(numbers.subarray(0, resultAt), offsets[i] * width);
    for (let seat = 0; seat < players; seat++) {
      finalScores[i * players + seat] = numbers[resultAt + seat];
      ranks[i * players + seat] = numbers[resultAt + players + seat];
    }
  });
  return new RecordBatch({
    source: texts(games.map((game) => game.source)),
    rounds: lists(fixedLists(rounds, width), offsets),
    final_scores: fixedLists(finalScores, players),
    rank_by_player: fixedLists(ranks, players),
  });
}

/** A game as a stretch of its row group's rounds. */
export interface GameView {
  readonly players: Players;
  /** [rounds, 3 + players], in points. The game has the rows from `start` up to `end`. */
  readonly rounds: ArrayLike<number>;
  readonly start: number;
  readonly end: number;
  /** Its finishing order, as an index into `ORDERS_OF[players]`. */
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
  const players = (ranksColumn.type as FixedSizeList).listSize as Players;
  const ranksOf = Array.from({ length: players }, () => 0);
  // In stored order, where a shuffled reader would miss the cache for each.
  const labels = new Uint8Array(batch.numRows);
  for (let row = 0; row < labels.length; row++) {
    for (let seat = 0; seat < players; seat++) ranksOf[seat] = ranks[row * players + seat];
    labels[row] = labelOf(ranksOf);
  }
  return (row) => ({ players, rounds, start: offsets[row], end: offsets[row + 1], label: labels[row] });
}
