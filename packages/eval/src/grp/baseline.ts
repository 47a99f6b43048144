// The predictor to beat: an order's logit is how well it agrees with the present scores, times a slope for the round.
// Extra rounds share the last slope.
import { ORDERS_OF, type PackedBatch, type Players, type ShardSplit, toPull } from '@millrace/core';
import { playersInRow, SCORES_AT } from '@millrace/core/internal';
import { gameBatches } from '@millrace/features';
import { softmax } from './probabilities.js';

/** Each fitted on some thousands of Tenhou games. The fit starts here, and stays near here for a round with little data. */
const TYPICAL_SLOPES = {
  3: [0.35, 0.4, 0.45, 0.5, 0.63, 1, 0.85],
  4: [0.44, 0.47, 0.52, 0.59, 0.67, 0.81, 1.07, 1.65, 1.34],
};
/** More rounds than this move no slope by enough to matter. */
const FITTED_ROUNDS = 100_000;
const [MOST_ITERATIONS, LARGEST_MOVE, SETTLED] = [20, 0.5, 1e-3];

const slopeIndex = (slopes: readonly number[], { values, width }: PackedBatch, row: number): number =>
  Math.min(values[row * width], slopes.length - 1);

function agreement({ values, width }: PackedBatch, row: number, order: readonly number[]): number {
  const middle = (order.length - 1) / 2;
  let total = 0;
  for (let seat = 0; seat < order.length; seat++)
    total += values[row * width + SCORES_AT + seat] * (middle - order[seat]);
  return total;
}

/** [rounds, orders] */
export function baselineLogits(slopes: readonly number[], batch: PackedBatch): Float32Array {
  const orders = ORDERS_OF[playersInRow(batch.width)];
  const logits = new Float32Array(batch.samples * orders.length);
  for (let row = 0; row < batch.samples; row++) {
    const slope = slopes[slopeIndex(slopes, batch, row)];
    for (let order = 0; order < orders.length; order++)
      logits[row * orders.length + order] = slope * agreement(batch, row, orders[order]);
  }
  return logits;
}

/** Newton's method on the cross-entropy, in which the slopes are independent of each other. */
export async function fitBaseline(split: ShardSplit, players: Players): Promise<number[]> {
  const batches: PackedBatch[] = [];
  let rounds = 0;
  for await (const batch of toPull(gameBatches(split, { batchSize: 4096, seed: 0 }))) {
    batches.push(batch);
    if ((rounds += batch.samples) >= FITTED_ROUNDS) break;
  }
  const [typical, orders] = [TYPICAL_SLOPES[players], ORDERS_OF[players]];
  let slopes = typical;
  const [agreements, probabilities] = [new Float64Array(orders.length), new Float64Array(orders.length)];
  for (let iteration = 0; iteration < MOST_ITERATIONS; iteration++) {
    // Both start from a unit Gaussian prior around the typical slope.
    const gradient = slopes.map((slope, i) => slope - typical[i]);
    const curvature = slopes.map(() => 1);
    for (const batch of batches) {
      const { labels } = batch;
      for (let row = 0; row < labels.length; row++) {
        const index = slopeIndex(slopes, batch, row);
        for (let order = 0; order < orders.length; order++) {
          probabilities[order] = slopes[index] * (agreements[order] = agreement(batch, row, orders[order]));
        }
        softmax(probabilities);
        let [mean, meanSquare] = [0, 0];
        for (let order = 0; order < orders.length; order++) {
          mean += probabilities[order] * agreements[order];
          meanSquare += probabilities[order] * agreements[order] ** 2;
        }
        gradient[index] += mean - agreements[labels[row]];
        curvature[index] += meanSquare - mean ** 2;
      }
    }
    const moves = gradient.map((value, i) =>
      Math.max(-LARGEST_MOVE, Math.min(LARGEST_MOVE, value / curvature[i])),
    );
    slopes = slopes.map((slope, i) => slope - moves[i]);
    if (moves.every((move) => Math.abs(move) < SETTLED)) break;
  }
  return slopes;
}
