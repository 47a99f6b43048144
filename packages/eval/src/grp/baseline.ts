// The predictor to beat, with nine parameters: an order's logit is how well it agrees with the present scores,
// times a slope for the round. Extra rounds share the last slope.
import { type PackedBatch, RANK_ORDERS, type ShardSplit, toPull } from '@millrace/core';
import { ROUND_WIDTH, SCORES_AT, SEATS } from '@millrace/core/internal';
import { gameBatches } from '@millrace/features';
import { ORDERS, softmax } from './probabilities.js';

/** Fitted on some 4,000 Tenhou games. The fit starts here, and stays near here for a round with little data. */
const TYPICAL_SLOPES = [0.44, 0.47, 0.52, 0.59, 0.67, 0.81, 1.07, 1.65, 1.34];
/** More rounds than this move no slope by enough to matter. */
const FITTED_ROUNDS = 100_000;
const [MOST_ITERATIONS, LARGEST_MOVE, SETTLED] = [20, 0.5, 1e-3];

const slopeIndex = (values: Float32Array, row: number): number =>
  Math.min(values[row * ROUND_WIDTH], TYPICAL_SLOPES.length - 1);

function agreement(values: Float32Array, row: number, order: number): number {
  let total = 0;
  for (let seat = 0; seat < SEATS; seat++)
    total += values[row * ROUND_WIDTH + SCORES_AT + seat] * (1.5 - RANK_ORDERS[order][seat]);
  return total;
}

/** [rounds, 24] */
export function baselineLogits(slopes: readonly number[], { values, samples }: PackedBatch): Float32Array {
  const logits = new Float32Array(samples * ORDERS);
  for (let row = 0; row < samples; row++) {
    const slope = slopes[slopeIndex(values, row)];
    for (let order = 0; order < ORDERS; order++)
      logits[row * ORDERS + order] = slope * agreement(values, row, order);
  }
  return logits;
}

/** Newton's method on the cross-entropy, in which the slopes are independent of each other. */
export async function fitBaseline(split: ShardSplit): Promise<number[]> {
  const batches: PackedBatch[] = [];
  let rounds = 0;
  for await (const batch of toPull(gameBatches(split, { batchSize: 4096, seed: 0 }))) {
    batches.push(batch);
    if ((rounds += batch.samples) >= FITTED_ROUNDS) break;
  }
  let slopes = TYPICAL_SLOPES;
  const [agreements, probabilities] = [new Float64Array(ORDERS), new Float64Array(ORDERS)];
  for (let iteration = 0; iteration < MOST_ITERATIONS; iteration++) {
    // Both start from a unit Gaussian prior around the typical slope.
    const gradient = slopes.map((slope, i) => slope - TYPICAL_SLOPES[i]);
    const curvature = slopes.map(() => 1);
    for (const { values, labels } of batches) {
      for (let row = 0; row < labels.length; row++) {
        const index = slopeIndex(values, row);
        for (let order = 0; order < ORDERS; order++) {
          probabilities[order] = slopes[index] * (agreements[order] = agreement(values, row, order));
        }
        softmax(probabilities);
        let [mean, meanSquare] = [0, 0];
        for (let order = 0; order < ORDERS; order++) {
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
