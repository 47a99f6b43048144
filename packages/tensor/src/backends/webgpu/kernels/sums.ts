import * as tf from '@tensorflow/tfjs';
import { sizeOf, withScratch } from '../../backend.js';
import type { GpuBackend } from '../backend.js';
import { OVER_LANES } from '../shader.js';

/** More rows than this are summed in blocks first, so that enough threads have work. */
const MOST_ROWS_AT_ONCE = 64;

/** Sums `terms` over its first axis into `total`, or adds that to it. */
export function sumRows(
  backend: GpuBackend,
  terms: tf.TensorInfo,
  total: tf.TensorInfo,
  accumulate = false,
): void {
  const [rows, width] = [terms.shape[0], tf.util.sizeFromShape(terms.shape.slice(1))];
  const blocks = Math.ceil(rows / MOST_ROWS_AT_ONCE);
  const sumInto = (sums: tf.TensorInfo, adds: boolean): void =>
    backend.forEach(blocks * width, {
      read: { terms },
      write: { sums },
      ints: { rows, width },
      body: `
        let first = index / p.width * ${MOST_ROWS_AT_ONCE};
        var sum = ${adds ? 'sums[index]' : '0.0'};
        for (var row = first; row < min(p.rows, first + ${MOST_ROWS_AT_ONCE}); row++) { sum += terms[row * p.width + index % p.width]; }
        sums[index] = sum;`,
    });
  if (blocks === 1) return sumInto(total, accumulate);
  withScratch(backend, [[blocks, width]], (partial) => {
    sumInto(partial, false);
    sumRows(backend, partial, total, accumulate);
  });
}

/** Sets the scalar `total` to `result`, an expression of `sum`, the sum of all `terms`, and of `floats`. */
export function sumAll(
  backend: GpuBackend,
  terms: tf.TensorInfo,
  total: tf.TensorInfo,
  result: string,
  floats: Record<string, number>,
): void {
  backend.forGroups(1, {
    read: { terms },
    write: { total },
    ints: { count: sizeOf(terms) },
    floats,
    declarations: OVER_LANES,
    body: `
      var own = 0.0;
      for (var i = lane; i < p.count; i += THREADS) { own += terms[i]; }
      let sum = sumOverLanes(lane, own);
      if (lane == 0) { total[0] = ${result}; }`,
  });
}

/** The mean of no terms is NaN. */
export function meanOf(backend: GpuBackend, terms: tf.TensorInfo, count: number, mean: tf.TensorInfo): void {
  sumAll(backend, terms, mean, 'sum / p.divisor', { divisor: count || NaN });
}
