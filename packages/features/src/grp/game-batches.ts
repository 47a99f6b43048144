// Batches of whole games. GRP is causal, so one pass over a game with a label at every round has the loss of
// Mortal's one sequence per prefix.
import {
  type Cursor,
  fromPull,
  labelOf,
  type PackedBatch,
  RANK_ORDERS,
  type Random,
  randomFor,
  type Rounds,
  type ShardSplit,
} from '@millrace/core';
import {
  GAME_VIEW_COLUMNS,
  type GameView,
  gameViews,
  ROUND_WIDTH,
  SCORES_AT,
  SEATS,
} from '@millrace/core/internal';
import type { Observable } from 'rxjs';
import { inBursts } from '../bursts.js';
import { type OrderOptions, rowBatches } from '../row-batches.js';

const POINTS_PER_UNIT = 10_000;

export interface GameBatchOptions extends OrderOptions {
  /** Rounds in a batch, on average: games are never cut. */
  readonly batchSize: number;
  /** Give each game's players new seats at random. That makes 24 games of one, but hides who deals. */
  readonly shuffleSeats?: boolean;
}

export function gameBatchesPerEpoch(split: ShardSplit, batchSize: number): number {
  return Math.min(split.rows, Math.max(1, Math.round(split.samples / batchSize)));
}

/** Writes a game's feature rows from row `top` on, with the player of seat seating[s] in seat s. */
function writeFeatures(
  { rounds, start, end }: Omit<GameView, 'label'>,
  seating: readonly number[],
  values: Float32Array,
  top: number,
): void {
  for (
    let from = start * ROUND_WIDTH, at = top * ROUND_WIDTH;
    from < end * ROUND_WIDTH;
    from += ROUND_WIDTH
  ) {
    for (let column = 0; column < SCORES_AT; column++) values[at++] = rounds[from + column];
    for (let seat = 0; seat < SEATS; seat++)
      values[at++] = rounds[from + SCORES_AT + seating[seat]] / POINTS_PER_UNIT;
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
  for (let i = 0; i < games.length; i++) {
    const seating = random?.below(RANK_ORDERS.length) ?? 0;
    writeFeatures(games[i], RANK_ORDERS[seating], values, offsets[i]);
    const label = RESEATED_LABELS[seating][games[i].label];
    for (let row = offsets[i]; row < offsets[i + 1]; row++) labels[row] = label;
  }
  return { values, width: ROUND_WIDTH, offsets, labels, samples, next };
}

export function gameBatches(split: ShardSplit, options: GameBatchOptions): Observable<PackedBatch> {
  if (!(options.batchSize >= 1)) throw new RangeError('batchSize must be at least 1.');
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
