import { sum } from '@millrace/core/internal';
import { type NamedArray, sizeOf } from './weights.js';

/**
 * Estimates, not measurements. In a narrower product the packing and the stores take as long as the arithmetic, and in
 * a smaller network the time goes to other things than products.
 */
const [LEAST_SIDE, LEAST_WEIGHTS] = [128, 2 ** 18];

/** For a network that multiplies by each of its matrices and filters: whether bf16 would shorten its step. */
export function hasLargeProducts(weights: ReadonlyMap<string, Pick<NamedArray, 'shape'>>): boolean {
  const wide = [...weights.values()].filter(
    ({ shape }) => Math.min(shape.at(0) ?? 1, sizeOf(shape.slice(1))) >= LEAST_SIDE,
  );
  return sum(wide.map(({ shape }) => sizeOf(shape))) >= LEAST_WEIGHTS;
}
