// TensorFlow.js's own kernels on the card, for float32: those that the tape, the models and their evaluation use.
import * as tf from '@tensorflow/tfjs';
import { sizeOf } from '../backend.js';
import type { CudaBackend } from './backend.js';
import { launchEach } from './grid.js';
import { onHost } from './host-kernels.js';
import {
  applyFormula,
  FORMULAS,
  MOST_AXES,
  stridesOf,
  sumAxis,
  transpose,
  type View,
  viewOf,
} from './primitives.js';
import { multiply } from './product.js';

type Info = tf.TensorInfo;

/** `undefined` leaves a case to the host. */
type StockKernel = (
  cuda: CudaBackend,
  inputs: Record<string, Info>,
  attributes: never,
) => Info | Info[] | undefined;

const { arraysEqual, parseAxisParam, sizeFromShape } = tf.util;

function made(cuda: CudaBackend, shape: number[], write: (output: Info) => void): Info {
  const output = cuda.allocate(shape);
  write(output);
  return output;
}

function shared(cuda: CudaBackend, { dataId, dtype }: Info, shape: number[]): Info {
  cuda.incRef(dataId);
  return { dataId, dtype, shape };
}

const filled = (cuda: CudaBackend, shape: number[], value: number): Info =>
  made(cuda, shape, (output) => cuda.fill(cuda.address(output), sizeOf(output), value));

function broadcast(tensor: Info, shape: number[]): View {
  const [own, missing] = [stridesOf(tensor.shape), shape.length - tensor.shape.length];
  return {
    at: tensor,
    strides: shape.map((_, axis) => (tensor.shape[axis - missing] > 1 ? own[axis - missing] : 0)),
  };
}

const formula =
  (name: string): StockKernel =>
  (cuda, { x, a = x, b }, attributes: Partial<tf.StepAttrs> | undefined) => {
    const shape = b ? tf.backend_util.assertAndGetBroadcastShape(a.shape, b.shape) : a.shape;
    return made(cuda, shape, (output) => {
      if (name === tf.Add && arraysEqual(a.shape, b.shape))
        return launchEach(cuda, 'elementwise.addScaled', sizeOf(a), a, b, 1, undefined, output);
      const second = b ? broadcast(b, shape) : attributes?.alpha;
      applyFormula(cuda, name, shape, viewOf(output), broadcast(a, shape), second);
    });
  };

/** The part of a tensor that starts at `corner`. */
function from(cuda: CudaBackend, tensor: Info, corner: number[]): View {
  const strides = stridesOf(tensor.shape);
  return {
    at: cuda.address(
      tensor,
      corner.reduce((at, step, axis) => at + step * strides[axis], 0),
    ),
    strides,
  };
}

const sliced = (cuda: CudaBackend, x: Info, corner: number[], shape: number[]): Info =>
  made(cuda, shape, (output) =>
    applyFormula(cuda, tf.Identity, shape, viewOf(output), from(cuda, x, corner)),
  );

const along = (shape: number[], axis: number, start: number): number[] =>
  shape.map((_, i) => (i === axis ? start : 0));

/** For neighbouring axes. */
const reduction =
  (isMean: boolean): StockKernel =>
  (cuda, { x }, { axis, keepDims }: tf.SumAttrs) => {
    const axes = parseAxisParam(axis, x.shape).toSorted((a, b) => a - b);
    if (axes.length === 0) return shared(cuda, x, x.shape);
    if (axes.some((own, i) => own !== axes[0] + i)) return undefined;
    const ends = [0, axes[0], axes[0] + axes.length, x.shape.length];
    const sizes = [0, 1, 2].map((part) => sizeFromShape(x.shape.slice(ends[part], ends[part + 1])));
    const shape = x.shape.flatMap((length, i) => (!axes.includes(i) ? [length] : keepDims ? [1] : []));
    return made(cuda, shape, (output) =>
      sumAxis(cuda, sizes, x, output, { factor: isMean ? 1 / sizes[1] : 1 }),
    );
  };

const batchMatMul: StockKernel = (cuda, { a, b }, { transposeA, transposeB }: tf.BatchMatMulAttrs) => {
  const [m, k] = transposeA ? a.shape.slice(-2).reverse() : a.shape.slice(-2);
  const [depth, n] = transposeB ? b.shape.slice(-2).reverse() : b.shape.slice(-2);
  if (n === undefined || k !== depth) return undefined;
  const outers = [a, b].map(({ shape }) => shape.slice(0, -2));
  const outer = tf.backend_util.assertAndGetBroadcastShape(outers[0], outers[1]);
  const [batches, aCount, bCount] = [outer, ...outers].map(sizeFromShape);
  if (![aCount, bCount].every((count) => count === 1 || count === batches)) return undefined;
  return made(cuda, [...outer, m, n], (c) =>
    multiply(cuda, {
      sizes: [m, n, k],
      a: { at: a, transposed: transposeA, batchStride: aCount > 1 ? m * k : 0 },
      b: { at: b, transposed: transposeB, batchStride: bCount > 1 ? k * n : 0 },
      c,
      batches,
    }),
  );
};

const ON_CARD: Partial<Record<string, StockKernel>> = {
  ...Object.fromEntries(FORMULAS.map((name) => [name, formula(name)])),
  [tf.Sum]: reduction(false),
  [tf.Mean]: reduction(true),
  [tf.BatchMatMul]: batchMatMul,
  [tf.ZerosLike]: (cuda, { x }) => filled(cuda, x.shape, 0),
  [tf.OnesLike]: (cuda, { x }) => filled(cuda, x.shape, 1),
  [tf.Cast]: (cuda, { x }, { dtype }: tf.CastAttrs) =>
    dtype === 'float32' ? shared(cuda, x, x.shape) : undefined,

  [tf.Fill]: (cuda, _, { shape, value, dtype }: tf.FillAttrs) =>
    typeof value === 'number' && (dtype ?? 'float32') === 'float32' ? filled(cuda, shape, value) : undefined,

  [tf.Transpose]: (cuda, { x }, { perm }: tf.TransposeAttrs) =>
    made(
      cuda,
      perm.map((axis) => x.shape[axis]),
      (output) => transpose(cuda, x, x.shape, perm, output),
    ),

  [tf.Slice](cuda, { x }, { begin, size }: tf.SliceAttrs) {
    const [corner, shape] = tf.slice_util.parseSliceParams(x, begin, size);
    tf.slice_util.assertParamsValid(x, corner, shape);
    return sliced(cuda, x, corner, shape);
  },

  [tf.SplitV](cuda, { x }, { numOrSizeSplits, axis: given }: tf.SplitVAttrs) {
    const [axis] = parseAxisParam(given, x.shape);
    let end = 0;
    return tf.backend_util
      .prepareSplitSize(x, numOrSizeSplits, axis)
      .map((size) => sliced(cuda, x, along(x.shape, axis, (end += size) - size), x.shape.with(axis, size)));
  },

  [tf.Concat](cuda, inputs, { axis: given }: tf.ConcatAttrs) {
    const pieces = Object.values(inputs);
    const [[axis], shapes] = [parseAxisParam(given, pieces[0].shape), pieces.map(({ shape }) => shape)];
    tf.backend_util.assertParamsConsistent(shapes, axis);
    return made(cuda, tf.backend_util.computeOutShape(shapes, axis), (output) => {
      let start = 0;
      for (const piece of pieces) {
        applyFormula(
          cuda,
          tf.Identity,
          piece.shape,
          from(cuda, output, along(piece.shape, axis, start)),
          viewOf(piece),
        );
        start += piece.shape[axis];
      }
    });
  },
};

/** These touch no values, so they serve every type. */
const RELABELLING: Partial<Record<string, StockKernel>> = {
  [tf.Identity]: (cuda, { x }) => shared(cuda, x, x.shape),

  [tf.Reshape](cuda, { x }, { shape }: tf.ReshapeAttrs) {
    const complete = tf.util.inferFromImplicitShape(shape, sizeOf(x));
    return sizeFromShape(complete) === sizeOf(x) ? shared(cuda, x, complete) : undefined;
  },

  [tf.ExpandDims]: (cuda, { input }, { dim }: tf.ExpandDimsAttrs) =>
    dim < -1 - input.shape.length
      ? undefined
      : shared(cuda, input, input.shape.toSpliced(dim < 0 ? input.shape.length + 1 + dim : dim, 0, 1)),
};

const suitsCard = (tensor: Info): boolean =>
  tensor.dtype === 'float32' && tensor.shape.length <= MOST_AXES && sizeOf(tensor) > 0;

export function registerStockKernels(backendName: string): void {
  for (const stock of tf.getKernelsForBackend('cpu')) {
    const [relabel, compute] = [RELABELLING[stock.kernelName], ON_CARD[stock.kernelName]];
    const kernelFunc: tf.KernelFunc = (call) => {
      const [cuda, inputs] = [call.backend as CudaBackend, call.inputs as Record<string, Info>];
      const own = relabel ?? (compute && Object.values(inputs).every(suitsCard) ? compute : undefined);
      return own?.(cuda, inputs, call.attrs as never) ?? onHost(stock, call);
    };
    tf.registerKernel({ kernelName: stock.kernelName, backendName, kernelFunc });
  }
}
