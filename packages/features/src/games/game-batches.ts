// Batches of whole games. GRP is causal, so one pass over a game with a label at every round has the loss of
// Mortal's one sequence per prefix.
import {
  type Cursor,
  type Dataset,
  defineDataset,
  fromPull,
  labelOf,
  ORDERS_OF,
  type PackedBatch,
  type Players,
  type Random,
  randomFor,
  type Rounds,
  type ShardSet,
  type ShardSplit,
  type Split,
} from '@millrace/core';
import {
  declareSource,
  DEFAULT_PLAYERS,
  GAME_VIEW_COLUMNS,
  type GameView,
  gameViews,
  playersInRow,
  POINTS_PER_UNIT,
  roundWidth,
  slicePacked,
} from '@millrace/core/internal';
import type { Observable } from 'rxjs';
import { inBursts } from '../rows/bursts.js';
import { type OrderOptions, requireBatchSize, rowBatches } from '../rows/row-batches.js';

/** In 32-bit numbers. */
const CACHE_LINE = 16;

export interface GameBatchOptions extends OrderOptions {
  /** Rounds in a batch, on average: games are never cut. */
  readonly batchSize: number;
  /** Give each game's players new seats at random. That makes 24 games of one (6 with three players), but hides who deals. */
  readonly shuffleSeats?: boolean;
}

export function gameBatchesPerEpoch(split: ShardSplit, batchSize: number): number {
  requireBatchSize(batchSize);
  return Math.min(split.rows, Math.max(1, Math.round(split.samples / batchSize)));
}

/** Writes a game's feature rows from row `top` on, with the player of seat seating[s] in seat s. */
function writeFeatures(
  { players, rounds, start, end }: Omit<GameView, 'label'>,
  seating: readonly number[],
  values: Float32Array,
  top: number,
): void {
  const [a, b, c, d] = [seating[0], seating[1], seating[2], seating.at(3) ?? 0];
  const width = roundWidth(players);
  const last = end * width;
  for (let from = start * width, at = top * width; from < last; from += width, at += width) {
    // Round, honba and kyotaku, and then the scores.
    values[at] = rounds[from];
    values[at + 1] = rounds[from + 1];
    values[at + 2] = rounds[from + 2];
    values[at + 3] = rounds[from + 3 + a] / POINTS_PER_UNIT;
    values[at + 4] = rounds[from + 3 + b] / POINTS_PER_UNIT;
    values[at + 5] = rounds[from + 3 + c] / POINTS_PER_UNIT;
    if (players === 4) values[at + 6] = rounds[from + 3 + d] / POINTS_PER_UNIT;
  }
}

/** One game's input to the network, [rounds, 3 + players]. */
export function gameFeatures(rounds: Rounds): Float32Array {
  const width = rounds.at(0)?.length ?? roundWidth(DEFAULT_PLAYERS);
  const players = playersInRow(width);
  if (rounds.some((row) => row.length !== width))
    throw new RangeError('Each round must have as many scores as the first.');
  const values = new Float32Array(rounds.length * width);
  writeFeatures(
    { players, rounds: rounds.flat(), start: 0, end: rounds.length },
    ORDERS_OF[players][0],
    values,
    0,
  );
  return values;
}

/** [seating, label]: the label of a game after its players have changed seats. */
const reseatedLabels = (players: Players): number[][] =>
  ORDERS_OF[players].map((seating) =>
    ORDERS_OF[players].map((ranks) => labelOf(seating.map((seat) => ranks[seat]))),
  );
const RESEATED_LABELS = { 3: reseatedLabels(3), 4: reseatedLabels(4) };

/** With `random`, each game's seating is drawn. */
function pack(games: readonly GameView[], random: Random | undefined, next: Cursor): PackedBatch {
  const offsets = new Int32Array(games.length + 1);
  for (let i = 0; i < games.length; i++) offsets[i + 1] = offsets[i] + games[i].end - games[i].start;
  const [samples, { players }] = [offsets[games.length], games[0]];
  const [width, orders, reseated] = [roundWidth(players), ORDERS_OF[players], RESEATED_LABELS[players]];
  const values = new Float32Array(samples * width);
  const labels = new Int32Array(samples);
  // A loop this short waits for all the games' memory at once, where the next would wait for each in turn.
  for (let i = 0; i < games.length; i++) {
    const { rounds, start, end } = games[i];
    for (let at = start * width; at < end * width; at += CACHE_LINE) values[0] = rounds[at];
  }
  for (let i = 0; i < games.length; i++) {
    const seating = random?.below(orders.length) ?? 0;
    writeFeatures(games[i], orders[seating], values, offsets[i]);
    const label = reseated[seating][games[i].label];
    for (let row = offsets[i]; row < offsets[i + 1]; row++) labels[row] = label;
  }
  return { values, width, offsets, labels, samples, next };
}

export function gameBatches(split: ShardSplit, options: GameBatchOptions): Observable<PackedBatch> {
  declareSource(split);
  const batchCount = gameBatchesPerEpoch(split, options.batchSize);
  const reader = { columns: GAME_VIEW_COLUMNS, view: gameViews };
  async function* batches(): AsyncGenerator<PackedBatch> {
    for await (const { rows, start, next } of rowBatches(split, batchCount, reader, options)) {
      const random = options.shuffleSeats
        ? randomFor(options.seed ?? 0, 'seats', start.epoch, start.position)
        : undefined;
      yield pack(rows, random, next);
    }
  }
  return fromPull(() => inBursts(batches()));
}

export function gameDataset(
  shards: ShardSet,
  split: Split | 'all',
  options: Pick<GameBatchOptions, 'batchSize' | 'shuffleSeats'>,
): Dataset<PackedBatch> {
  const games = shards.split(split);
  return defineDataset({
    rows: games.rows,
    batchesPerEpoch: gameBatchesPerEpoch(games, options.batchSize),
    identity: games,
    batches: (from, order) => gameBatches(games, { ...options, ...order, from }),
    slice: slicePacked,
  });
}
