// Batches of whole games. GRP is causal, so one pass over a game with a label at every round has the loss of
// Mortal's one sequence per prefix.
import {
  type Cursor,
  type Dataset,
  defineDataset,
  fromPull,
  labelOf,
  type PackedBatch,
  RANK_ORDERS,
  type Random,
  randomFor,
  type Rounds,
  type ShardSet,
  type ShardSplit,
  type Split,
} from '@millrace/core';
import {
  declareSource,
  GAME_VIEW_COLUMNS,
  type GameView,
  gameViews,
  ROUND_WIDTH,
  slicePacked,
} from '@millrace/core/internal';
import type { Observable } from 'rxjs';
import { inBursts } from '../rows/bursts.js';
import { type OrderOptions, requireBatchSize, rowBatches } from '../rows/row-batches.js';

const POINTS_PER_UNIT = 10_000;
/** In 32-bit numbers. */
const CACHE_LINE = 16;

export interface GameBatchOptions extends OrderOptions {
  /** Rounds in a batch, on average: games are never cut. */
  readonly batchSize: number;
  /** Give each game's players new seats at random. That makes 24 games of one, but hides who deals. */
  readonly shuffleSeats?: boolean;
}

export function gameBatchesPerEpoch(split: ShardSplit, batchSize: number): number {
  requireBatchSize(batchSize);
  return Math.min(split.rows, Math.max(1, Math.round(split.samples / batchSize)));
}

/** Writes a game's feature rows from row `top` on, with the player of seat seating[s] in seat s. */
function writeFeatures(
  { rounds, start, end }: Omit<GameView, 'label'>,
  seating: readonly number[],
  values: Float32Array,
  top: number,
): void {
  const [a, b, c, d] = [seating[0], seating[1], seating[2], seating[3]];
  const last = end * ROUND_WIDTH;
  for (
    let from = start * ROUND_WIDTH, at = top * ROUND_WIDTH;
    from < last;
    from += ROUND_WIDTH, at += ROUND_WIDTH
  ) {
    // Round, honba and kyotaku, and then the scores.
    values[at] = rounds[from];
    values[at + 1] = rounds[from + 1];
    values[at + 2] = rounds[from + 2];
    values[at + 3] = rounds[from + 3 + a] / POINTS_PER_UNIT;
    values[at + 4] = rounds[from + 3 + b] / POINTS_PER_UNIT;
    values[at + 5] = rounds[from + 3 + c] / POINTS_PER_UNIT;
    values[at + 6] = rounds[from + 3 + d] / POINTS_PER_UNIT;
  }
}

/** One game's input to the network, [rounds, 7]. */
export function gameFeatures(rounds: Rounds): Float32Array {
  if (rounds.some((row) => row.length !== ROUND_WIDTH)) {
    throw new RangeError('Each round must be [round, honba, kyotaku, and four scores in points].');
  }
  const values = new Float32Array(rounds.length * ROUND_WIDTH);
  writeFeatures({ rounds: rounds.flat(), start: 0, end: rounds.length }, RANK_ORDERS[0], values, 0);
  return values;
}

/** [seating, label]: the label of a game after its players have changed seats. */
const RESEATED_LABELS = RANK_ORDERS.map((seating) =>
  RANK_ORDERS.map((ranks) => labelOf(seating.map((seat) => ranks[seat]))),
);

/** With `random`, each game's seating is drawn. */
function pack(games: readonly GameView[], random: Random | undefined, next: Cursor): PackedBatch {
  const offsets = new Int32Array(games.length + 1);
  for (let i = 0; i < games.length; i++) offsets[i + 1] = offsets[i] + games[i].end - games[i].start;
  const samples = offsets[games.length];
  const values = new Float32Array(samples * ROUND_WIDTH);
  const labels = new Int32Array(samples);
  // A loop this short waits for all the games' memory at once, where the next would wait for each in turn.
  for (let i = 0; i < games.length; i++) {
    const { rounds, start, end } = games[i];
    for (let at = start * ROUND_WIDTH; at < end * ROUND_WIDTH; at += CACHE_LINE) values[0] = rounds[at];
  }
  for (let i = 0; i < games.length; i++) {
    const seating = random?.below(RANK_ORDERS.length) ?? 0;
    writeFeatures(games[i], RANK_ORDERS[seating], values, offsets[i]);
    const label = RESEATED_LABELS[seating][games[i].label];
    for (let row = offsets[i]; row < offsets[i + 1]; row++) labels[row] = label;
  }
  return { values, width: ROUND_WIDTH, offsets, labels, samples, next };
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
