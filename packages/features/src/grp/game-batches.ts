// Batches of whole games. GRP is causal, so one pass over a game with a label at every round has the loss of
// Mortal's one sequence per prefix.
import {
  type Cursor,
  fromPull,
  labelOf,
  type PackedBatch,
  RANK_ORDERS,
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
import { type OrderOptions, rowBatches } from '../row-batches.js';

const POINTS_PER_UNIT = 10_000;
const OWN_SEATS = RANK_ORDERS[0];

export interface GameBatchOptions extends OrderOptions {
  /** Rounds in a batch, on average: games are never cut. */
  readonly batchSize: number;
  /** Give each game's players new seats at random. That makes 24 games of one, but hides who deals. */
  readonly shuffleSeats?: boolean;
}

export function gameBatchesPerEpoch(split: ShardSplit, batchSize: number): number {
  return Math.min(split.rows, Math.max(1, Math.round(split.samples / batchSize)));
}

/** Writes a game's feature rows at `at`, with the player of seat seating[s] in seat s. */
function writeFeatures(
  rounds: ArrayLike<number>,
  seating: readonly number[],
  values: Float32Array,
  at: number,
): void {
  for (let row = 0; row < rounds.length; row += ROUND_WIDTH) {
    for (let column = 0; column < SCORES_AT; column++) values[at++] = rounds[row + column];
    for (let seat = 0; seat < SEATS; seat++)
      values[at++] = rounds[row + SCORES_AT + seating[seat]] / POINTS_PER_UNIT;
  }
}

/** One game's input to the network, [rounds, 7]. */
export function gameFeatures(rounds: Rounds): Float32Array {
  if (rounds.some((row) => row.length !== ROUND_WIDTH)) {
    throw new RangeError('Each round must be [round, honba, kyotaku, and four scores in points].');
  }
  const values = new Float32Array(rounds.length * ROUND_WIDTH);
  writeFeatures(rounds.flat(), OWN_SEATS, values, 0);
  return values;
}

function pack(games: readonly GameView[], nextSeating: () => readonly number[], next: Cursor): PackedBatch {
  const offsets = new Int32Array(games.length + 1);
  games.forEach(({ rounds }, i) => (offsets[i + 1] = offsets[i] + rounds.length / ROUND_WIDTH));
  const samples = offsets[games.length];
  const values = new Float32Array(samples * ROUND_WIDTH);
  const labels = new Int32Array(samples);
  games.forEach(({ rounds, rankByPlayer }, i) => {
    const seating = nextSeating();
    writeFeatures(rounds, seating, values, offsets[i] * ROUND_WIDTH);
    labels.fill(labelOf(seating.map((seat) => rankByPlayer[seat])), offsets[i], offsets[i + 1]);
  });
  return { values, width: ROUND_WIDTH, offsets, labels, samples, next };
}

export function gameBatches(split: ShardSplit, options: GameBatchOptions): Observable<PackedBatch> {
  if (!(options.batchSize >= 1)) throw new RangeError('batchSize must be at least 1.');
  const batchCount = gameBatchesPerEpoch(split, options.batchSize);
  const reader = { columns: GAME_VIEW_COLUMNS, view: gameViews };
  return fromPull(async function* () {
    for await (const { rows, start, next } of rowBatches(split, batchCount, reader, options)) {
      const random =
        options.shuffleSeats && randomFor(options.seed ?? 0, 'seats', start.epoch, start.position);
      yield pack(rows, () => (random ? RANK_ORDERS[random.below(RANK_ORDERS.length)] : OWN_SEATS), next);
    }
  });
}
