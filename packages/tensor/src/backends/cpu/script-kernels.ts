// For a machine with no compiler: plain loops for the common cases of the slowest stock kernels, which call a function
// or work out an index in an array for every element.
import * as tf from '@tensorflow/tfjs';
import { around } from '../../primitives/views.js';
import type { CpuBackend } from './backend.js';
import { multiply } from './multiply.js';

interface Dense {
  readonly shape: number[];
  readonly values: Float32Array;
}

/** Allocates the next output. Every value must be written. */
type Output = (shape: number[]) => Float32Array;

/** One that makes no output leaves the case to the stock kernel. */
type Shortcut = (output: Output, inputs: Record<string, Dense>, attributes: never) => void;

const { arraysEqual, parseAxisParam, sizeFromShape } = tf.util;

const batchMatMul: Shortcut = (output, { a, b }, attributes: tf.BatchMatMulAttrs) => {
  const [transposeA, transposeB] = [Boolean(attributes.transposeA), Boolean(attributes.transposeB)];
  const batch = a.shape.slice(0, -2);
  const [rows, depth] = transposeA ? a.shape.slice(-2).reverse() : a.shape.slice(-2);
  const [columns, depthOfB] = transposeB ? b.shape.slice(-2) : b.shape.slice(-2).reverse();
  if (depth === undefined || depth !== depthOfB || !arraysEqual(batch, b.shape.slice(0, -2))) return;
  const products = output([...batch, rows, columns]);
  for (let i = 0; i < sizeFromShape(batch); i++) {
    const product = products.subarray(i * rows * columns, (i + 1) * rows * columns);
    const [left, right] = [
      { values: a.values, rows, isByDepth: transposeA },
      { values: b.values, rows: columns, isByDepth: !transposeB },
    ].map(({ values, rows, isByDepth }) => ({
      values: values.subarray(i * rows * depth),
      rows,
      rowStride: isByDepth ? 1 : depth,
      columnStride: isByDepth ? rows : 1,
    }));
    multiply(left, right, depth, product);
  }
};

const splitV: Shortcut = (output, { x }, { numOrSizeSplits, axis: given }: tf.SplitVAttrs) => {
  const [axis] = parseAxisParam(given, x.shape);
  const [outer, length, inner] = around(x.shape, axis);
  let start = 0;
  for (const size of tf.backend_util.prepareSplitSize(x as never, numOrSizeSplits, axis)) {
    const piece = output(x.shape.with(axis, size));
    for (let i = 0; i < outer; i++) {
      const from = (i * length + start) * inner;
      piece.set(x.values.subarray(from, from + size * inner), i * size * inner);
    }
    start += size;
  }
};

const sum: Shortcut = (output, { x }, { axis: given, keepDims }: tf.SumAttrs) => {
  const [axis, ...others] = parseAxisParam(given, x.shape);
  if (axis === undefined || others.length > 0) return;
  const [outer, length, inner] = around(x.shape, axis);
  const [totals, { values }] = [new Float64Array(outer * inner), x];
  for (let to = 0, from = 0; to < totals.length; to += inner)
    for (let k = 0; k < length; k++) for (let j = 0; j < inner; j++) totals[to + j] += values[from++];
  output(keepDims ? x.shape.with(axis, 1) : x.shape.toSpliced(axis, 1)).set(totals);
};

const gatherRows: Shortcut = (output, { x, indices }, { axis, batchDims }: tf.GatherV2Attrs) => {
  const [, rows, width] = around(x.shape, 0);
  // Past 2^24 an index would not have survived as a float.
  if (axis !== 0 || batchDims || rows > 2 ** 24 || indices.values.some((row) => row < 0 || row >= rows))
    return;
  const gathered = output([...indices.shape, ...x.shape.slice(1)]);
  indices.values.forEach((row, i) =>
    gathered.set(x.values.subarray(row * width, (row + 1) * width), i * width),
  );
};

type Loop = (output: Float32Array, a: Float32Array, b: Float32Array) => void;

/** For `b` of `a`'s shape, or of its last axes. Each operation has its own loop, which V8 compiles for it alone. */
function elementwise(loop: Loop): Shortcut {
  return (output, { a, b }) => {
    if (arraysEqual(a.shape.slice(Math.max(0, a.shape.length - b.shape.length)), b.shape))
      loop(output(a.shape), a.values, b.values);
  };
}

const SHORTCUTS: Partial<Record<string, Shortcut>> = {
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

function inFrontOf({ kernelName, kernelFunc: stock }: tf.KernelConfig, shortcut: Shortcut): tf.KernelFunc {
  return (call) => {
    const backend = call.backend as CpuBackend;
    const inputs: Record<string, Dense> = {};
    for (const [name, { dataId, shape, dtype }] of Object.entries(
      call.inputs as Record<string, tf.TensorInfo>,
    )) {
      if (dtype !== 'float32' && name !== 'indices') return stock(call);
      inputs[name] = { shape, values: backend.peek({ dataId, shape, dtype: 'float32' }) };
    }
    const outputs: tf.TensorInfo[] = [];
    const output = (shape: number[]): Float32Array =>
      backend.peek(outputs[outputs.push(backend.allocate(shape)) - 1]);
    shortcut(output, inputs, call.attrs as never);
    if (outputs.length === 0) return stock(call);
    return kernelName === tf.SplitV ? outputs : outputs[0];
  };
}

export function registerScriptKernels(backendName: string): void {
  for (const stock of tf.getKernelsForBackend('cpu')) {
    const shortcut = SHORTCUTS[stock.kernelName];
    tf.registerKernel({
      ...stock,
      backendName,
      kernelFunc: shortcut ? inFrontOf(stock, shortcut) : stock.kernelFunc,
    });
  }
}
