// Sums of floats along an axis, and of rows by id.
import type * as tf from '@tensorflow/tfjs';
import type { Dropout as DropoutRule } from '../../ops/dropout.js';
import { placesOf } from '../../ops/pattern.js';
import type { CudaBackend } from './backend.js';
import { Dropout, LANES, launchColumns, launchRows, WARPS } from './grid.js';
import type { Pointer } from './parameters.js';

/** Sums [outer, length, inner] over its middle axis, after dropout. */
export function sumAxis(
  cuda: CudaBackend,
  [outer, length, inner]: readonly number[],
  input: Pointer,
  output: Pointer,
  dropout?: DropoutRule,
): void {
  if (inner === 1 && !dropout) return launchRows(cuda, 'sums.sumRows', [outer, length], input, output);
  const dropped = Dropout(dropout?.rate ?? 0, dropout?.seed ?? 0);
  launchColumns(cuda, 'sums.sumColumns', [length, outer * inner], inner, input, dropped, output);
}

/** Segments of this many rows or more, on average, get a block each. */
const LONG_SEGMENT = 32;

/**
 * Adds row i of `values` [ids, width] to row ids[i] of `sums`, in order, starting from zero. With `right`, of the
 * same shape, it adds the rows' outer products to [, width, width].
 */
export function scatterAdd(
  cuda: CudaBackend,
  ids: Int32Array,
  values: Pointer,
  sums: tf.TensorInfo,
  right?: Pointer,
): void {
  const [segments, width] = sums.shape;
  const { offsets, columns } = placesOf(ids, segments);
  const jobs = segments * Math.ceil((right === undefined ? width : width * width) / LANES);
  const areLong = ids.length >= LONG_SEGMENT * segments;
  const blocks = areLong ? jobs : Math.ceil(jobs / WARPS);
  cuda.launch('sums.sumSegments', blocks, segments, width, areLong, offsets, columns, values, right, sums);
}
