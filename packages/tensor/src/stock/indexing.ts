// Kernels that find their places by a tensor of ids.
import * as tf from '@tensorflow/tfjs';
import { sizeOf } from '../backends/backend.js';
import type { Machine } from '../primitives/primitives.js';
import { around } from '../primitives/views.js';
import { type Info, isEmpty, isFloat, type StockKernels } from './stock-kernel.js';

const onHost = (machine: Machine, ids: Info): Int32Array =>
  machine.peekIntegers(ids) ?? (machine.readSync(ids.dataId) as Int32Array);

const areBelow = (ids: Int32Array, end: number): boolean => ids.every((id) => id >= 0 && id < end);

const canGather = (x: Info, ids: Info): boolean =>
  x.dtype !== 'bool' && ids.dtype === 'int32' && !isEmpty(x) && !isEmpty(ids);

/** The row that each list of coordinates names, or `undefined` if one is outside the `rows`. */
function rowsAt(machine: Machine, indices: Info, strides: number[], rows: number): Int32Array | undefined {
  const [coordinates, rank] = [onHost(machine, indices), indices.shape[indices.shape.length - 1]];
  const ids = new Int32Array(coordinates.length / rank);
  for (let i = 0; i < ids.length; i++) {
    let row = 0;
    for (let axis = 0; axis < rank; axis++) row += coordinates[i * rank + axis] * strides[axis];
    if (!(row >= 0 && row < rows)) return undefined;
    ids[i] = row;
  }
  return ids;
}

/** Rows of `width` values. */
function gathered(machine: Machine, x: Info, width: number, ids: Int32Array, shape: number[]): Info {
  const output = machine.allocate(shape, x.dtype);
  machine.primitives.gather([1, sizeOf(x) / width, width], ids, x, output);
  return output;
}

/**
 * For a gather in which each item of the first `batchDims` axes has `ids` of its own: the rows of `x` that they name,
 * where a row is all that follows `axis`.
 */
export function rowsByItem({ shape }: Info, ids: Int32Array, axis: number, batchDims: number): Int32Array {
  const [items, lines] = [batchDims, axis].map((end) => tf.util.sizeFromShape(shape.slice(0, end)));
  const count = ids.length / items;
  const rows = new Int32Array(lines * count);
  for (let line = 0, at = 0; line < lines; line++) {
    const first = Math.floor(line / (lines / items)) * count;
    for (let i = 0; i < count; i++) rows[at++] = line * shape[axis] + ids[first + i];
  }
  return rows;
}

function gatheredByItem(
  machine: Machine,
  x: Info,
  indices: Info,
  axis: number,
  batchDims: number,
): Info | undefined {
  const ids = onHost(machine, indices);
  if (batchDims < 0 || !areBelow(ids, x.shape[axis])) return undefined;
  const { sliceSize, outputShape } = tf.backend_util.segment_util.collectGatherOpShapeInfo(
    x,
    indices,
    axis,
    batchDims,
  );
  return gathered(machine, x, sliceSize, rowsByItem(x, ids, axis, batchDims), outputShape);
}

export const indexingKernels: StockKernels = {
  [tf.GatherV2](machine, { x, indices }, { axis: given, batchDims }: tf.GatherV2Attrs) {
    const [axis] = tf.util.parseAxisParam(given, x.shape);
    if (!canGather(x, indices)) return undefined;
    if (batchDims) return gatheredByItem(machine, x, indices, axis, batchDims);
    const ids = machine.peekIntegers(indices);
    if (ids && !areBelow(ids, x.shape[axis])) return undefined;
    const output = machine.allocate(x.shape.toSpliced(axis, 1, ...indices.shape), x.dtype);
    machine.primitives.gather(around(x.shape, axis), indices, x, output);
    return output;
  },

  [tf.GatherNd](machine, { params, indices }) {
    if (!canGather(params, indices)) return undefined;
    const [shape, , width, strides] = tf.backend_util.prepareAndValidate(params, indices);
    const ids = rowsAt(machine, indices, strides, sizeOf(params) / width);
    return ids && gathered(machine, params, width, ids, shape);
  },

  [tf.ScatterNd](machine, { indices, updates }, { shape }: tf.ScatterNdAttrs) {
    if (!isFloat(updates) || indices.shape.length < 2 || !canGather(updates, indices)) return undefined;
    const { sliceSize, strides, outputSize } = tf.backend_util.calculateShapes(updates, indices, shape);
    const ids = rowsAt(machine, indices, strides, outputSize / sliceSize);
    if (!ids) return undefined;
    const sums = machine.allocate(shape);
    machine.primitives.scatterAdd([outputSize / sliceSize, sliceSize], ids, updates, sums);
    return sums;
  },

  [tf.UnsortedSegmentSum](machine, { x, segmentIds }, { numSegments }: tf.UnsortedSegmentSumAttrs) {
    const isByRow = segmentIds.shape.length === 1 && segmentIds.shape[0] === x.shape[0];
    if (!isByRow || !isFloat(x) || isEmpty(x) || !(numSegments > 0)) return undefined;
    const ids = onHost(machine, segmentIds);
    const sums = machine.allocate(x.shape.with(0, numSegments));
    machine.primitives.scatterAdd([numSegments, sizeOf(x) / ids.length], ids, x, sums);
    return sums;
  },
};
