// Plain loops for the common cases of the slowest stock kernels, which call a function or work out an index in an
// array for every element.
import * as tf from '@tensorflow/tfjs';
import { multiply } from './multiply.js';

export interface Dense {
  readonly shape: number[];
  readonly values: Float32Array;
}

/** Gives `undefined` for a case that it leaves to the stock kernel. */
export type Kernel = (inputs: Record<string, Dense>, attributes: never) => Dense | Dense[] | undefined;

const { arraysEqual, parseAxisParam, sizeFromShape } = tf.util;
const zeros = (shape: number[]): Dense => ({ shape, values: new Float32Array(sizeFromShape(shape)) });

const batchMatMul: Kernel = ({ a, b }, { transposeA, transposeB }: tf.BatchMatMulAttrs) => {
  const batch = a.shape.slice(0, -2);
  const [rows, depth] = transposeA ? a.shape.slice(-2).reverse() : a.shape.slice(-2);
  const [columns, depthOfB] = transposeB ? b.shape.slice(-2) : b.shape.slice(-2).reverse();
  if (depth !== depthOfB || !arraysEqual(batch, b.shape.slice(0, -2))) return undefined;
  const output = zeros([...batch, rows, columns]);
  for (let i = 0; i < sizeFromShape(batch); i++) {
    const [left, right] = [
      { values: a.values, rows, isByDepth: transposeA },
      { values: b.values, rows: columns, isByDepth: !transposeB },
    ].map(({ values, rows, isByDepth }) => ({
      values,
      rows,
      start: i * rows * depth,
      rowStride: isByDepth ? 1 : depth,
      columnStride: isByDepth ? rows : 1,
    }));
    multiply(left, right, depth, output.values.subarray(i * rows * columns, (i + 1) * rows * columns));
  }
  return output;
};

/** The sizes of what comes before an axis, the axis, and what comes after. */
function around(shape: number[], axis: number): [outer: number, length: number, inner: number] {
  return [sizeFromShape(shape.slice(0, axis)), shape[axis], sizeFromShape(shape.slice(axis + 1))];
}

const splitV: Kernel = ({ x }, { numOrSizeSplits, axis: given }: tf.SplitVAttrs) => {
  const [axis] = parseAxisParam(given, x.shape);
  const [outer, length, inner] = around(x.shape, axis);
  let start = 0;
  return tf.backend_util.prepareSplitSize(x as never, numOrSizeSplits, axis).map((size) => {
    const piece = zeros(x.shape.with(axis, size));
    for (let i = 0; i < outer; i++) {
      const from = (i * length + start) * inner;
      piece.values.set(x.values.subarray(from, from + size * inner), i * size * inner);
    }
    start += size;
    return piece;
  });
};

const sum: Kernel = ({ x }, { axis: given, keepDims }: tf.SumAttrs) => {
  const [axis, ...others] = parseAxisParam(given, x.shape);
  if (axis === undefined || others.length > 0) return undefined;
  const [outer, length, inner] = around(x.shape, axis);
  const [totals, { values }] = [new Float64Array(outer * inner), x];
  for (let to = 0, from = 0; to < totals.length; to += inner)
    for (let k = 0; k < length; k++) for (let j = 0; j < inner; j++) totals[to + j] += values[from++];
  return {
    shape: keepDims ? x.shape.with(axis, 1) : x.shape.toSpliced(axis, 1),
    values: new Float32Array(totals),
  };
};

const gatherRows: Kernel = ({ x, indices }, { axis, batchDims }: tf.GatherV2Attrs) => {
  const [, rows, width] = around(x.shape, 0);
  // Past 2^24 an index would not have survived as a float.
  if (axis !== 0 || batchDims || rows > 2 ** 24 || indices.values.some((row) => row < 0 || row >= rows))
    return undefined;
  const output = zeros([...indices.shape, ...x.shape.slice(1)]);
  indices.values.forEach((row, i) =>
    output.values.set(x.values.subarray(row * width, (row + 1) * width), i * width),
  );
  return output;
};

type Loop = (output: Float32Array, a: Float32Array, b: Float32Array) => void;

/** For `b` of `a`'s shape, or of its last axes. Each operation has its own loop, which V8 compiles for it alone. */
function elementwise(loop: Loop): Kernel {
  return ({ a, b }) => {
    if (!arraysEqual(a.shape.slice(Math.max(0, a.shape.length - b.shape.length)), b.shape)) return undefined;
    const output = zeros(a.shape);
    loop(output.values, a.values, b.values);
    return output;
  };
}

export const KERNELS: Partial<Record<string, Kernel>> = {
  [tf.BatchMatMul]: batchMatMul,
  [tf.SplitV]: splitV,
  [tf.Sum]: sum,
  [tf.GatherV2]: gatherRows,
  [tf.Add]: elementwise((output, a, b) => {
    for (let i = 0; i < a.length;) for (let j = 0; j < b.length; j++, i++) output[i] = a[i] + b[j];
  }),
  [tf.Sub]: elementwise((output, a, b) => {
    for (let i = 0; i < a.length;) for (let j = 0; j < b.length; j++, i++) output[i] = a[i] - b[j];
  }),
  [tf.Multiply]: elementwise((output, a, b) => {
    for (let i = 0; i < a.length;) for (let j = 0; j < b.length; j++, i++) output[i] = a[i] * b[j];
  }),
};
