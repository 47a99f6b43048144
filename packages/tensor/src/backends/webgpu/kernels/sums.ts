import * as tf from '@tensorflow/tfjs';
import { placesOf } from '../../../ops/pattern.js';
import { sizeOf, withScratch } from '../../backend.js';
import type { GpuBackend } from '../backend.js';
import { OVER_LANES, type Shader } from '../shader.js';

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

/** A key's items are summed in runs of this many first, so that a common key does not fall to a few threads. */
const RUN_LENGTH = 256;

export interface KeyedSum extends Pick<Shader, 'read' | 'ints' | 'declarations'> {
  /** For each item, the row of `total` that it is added to. */
  readonly keys: Int32Array;
  readonly total: tf.TensorInfo;
  /** An expression of `item` and of `j`, the column. A row has `p.width` of them. */
  readonly term: string;
  readonly accumulate?: boolean;
}

/** A scatter-add as two gathers, whose order is fixed. */
export function sumByKey(backend: GpuBackend, { keys, total, term, accumulate, ...shader }: KeyedSum): void {
  const [entries, width] = [total.shape[0], tf.util.sizeFromShape(total.shape.slice(1))];
  const { offsets, columns: items } = placesOf(keys, entries);
  const [starts, firstRuns]: [number[], Int32Array] = [[], new Int32Array(entries + 1)];
  for (let key = 0; key < entries; key++) {
    for (let start = offsets[key]; start < offsets[key + 1]; start += RUN_LENGTH) starts.push(start);
    firstRuns[key + 1] = starts.length;
  }
  withScratch(backend, [[starts.length, width]], (runs) => {
    backend.forEach(starts.length * width, {
      read: { ...shader.read, items, starts: Int32Array.from([...starts, keys.length]) },
      write: { runs },
      ints: { ...shader.ints, width },
      declarations: shader.declarations,
      body: `
        let j = index % p.width;
        var sum = 0.0;
        for (var at = starts[index / p.width]; at < starts[index / p.width + 1]; at++) { let item = items[at]; sum += ${term}; }
        runs[index] = sum;`,
    });
    backend.forEach(entries * width, {
      read: { runs, firstRuns },
      write: { total },
      ints: { width },
      body: `
        let key = index / p.width;
        var sum = ${accumulate ? 'total[index]' : '0.0'};
        for (var run = firstRuns[key]; run < firstRuns[key + 1]; run++) { sum += runs[run * p.width + index % p.width]; }
        total[index] = sum;`,
    });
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
