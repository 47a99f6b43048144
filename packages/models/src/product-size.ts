import { sum } from '@millrace/core/internal';
import type { Model } from './model.js';

/**
 * Estimates, not measurements. In a narrower product the packing and the stores take as long as the arithmetic, and in
 * a smaller network the time goes to other things than products.
 */
const [LEAST_SIDE, LEAST_WEIGHTS] = [128, 2 ** 18];

/** For a network that multiplies by each of its matrices and filters: whether bf16 would shorten its step. */
export function hasLargeProducts(parameters: Model['parameters']): boolean {
  const wide = [...parameters.values()].filter(
    ({ shape: [rows = 1], size }) => Math.min(rows, size / rows) >= LEAST_SIDE,
  );
  return sum(wide.map(({ size }) => size)) >= LEAST_WEIGHTS;
}
