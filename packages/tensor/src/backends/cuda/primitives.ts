// Strided arithmetic and copies, and sums, of which both stock and fused kernels are made.
import * as tf from '@tensorflow/tfjs';
import type { Dropout as DropoutRule } from '../../ops/dropout.js';
import { placesOf } from '../../ops/pattern.js';
import type { CudaBackend } from './backend.js';
import { Dropout, LANES, launchColumns, launchEach, launchRows, WARPS } from './grid.js';
import { type Pointer, struct } from './parameters.js';

/** In the order of `Formula` in cuda/elementwise.cu. */
// prettier-ignore
export const FORMULAS: readonly string[] = [
  tf.Identity, tf.Add, tf.Sub, tf.Multiply, tf.RealDiv, tf.Maximum, tf.Minimum, tf.Neg, tf.Abs, tf.Square, tf.Sqrt,
  tf.Rsqrt, tf.Exp, tf.Log, tf.Tanh, tf.Sigmoid, tf.Softplus, tf.Relu, tf.Step,
];

export const MOST_AXES = 6;
const Walk = struct('i'.repeat(1 + 4 * MOST_AXES));

/** Values at `at`, with a step for each axis of some shape. */
export interface View {
  readonly at: Pointer;
  readonly strides: readonly number[];
}

export const stridesOf = (shape: readonly number[]): number[] =>
  shape.map((_, axis) => tf.util.sizeFromShape(shape.slice(axis + 1)));

export const viewOf = (tensor: tf.TensorInfo): View => ({ at: tensor, strides: stridesOf(tensor.shape) });

/** output = formula(a, b) at every place of `shape`. `b` may be a constant. */
export function applyFormula(
  cuda: CudaBackend,
  formula: string,
  shape: readonly number[],
  output: View,
  a: View,
  b: View | number = 0,
): void {
  const [other, constant] = typeof b === 'number' ? [undefined, b] : [b, 0];
  // Innermost first. Axes that run on from each other in all three arrays become one, which saves a division.
  const axes: number[][] = [];
  for (let axis = shape.length - 1; axis >= 0; axis--) {
    if (shape[axis] === 1) continue;
    const [steps, inner] = [[a.strides[axis], other?.strides[axis] ?? 0, output.strides[axis]], axes.at(-1)];
    if (inner && steps.every((step, i) => step === inner[0] * inner[i + 1])) inner[0] *= shape[axis];
    else axes.push([shape[axis], ...steps]);
  }
  const walk = Walk(axes.length, ...axes.flat(), ...Array<number>(4 * (MOST_AXES - axes.length)).fill(0));
  const count = tf.util.sizeFromShape([...shape]);
  launchEach(
    cuda,
    'elementwise.strided',
    count,
    walk,
    FORMULAS.indexOf(formula),
    a.at,
    other?.at,
    constant,
    output.at,
  );
}

/** Writes `input`, seen as `shape`, with its axes in the given order. */
export function transpose(
  cuda: CudaBackend,
  input: Pointer,
  shape: number[],
  order: number[],
  output: Pointer,
): void {
  const [turned, strides] = [shape, stridesOf(shape)].map((all) => order.map((axis) => all[axis]));
  applyFormula(cuda, tf.Identity, turned, { at: output, strides: stridesOf(turned) }, { at: input, strides });
}

/** Sums [outer, length, inner] over its middle axis, after a factor and dropout. */
export function sumAxis(
  cuda: CudaBackend,
  [outer, length, inner]: readonly number[],
  input: Pointer,
  output: Pointer,
  { factor = 1, dropout }: { factor?: number; dropout?: DropoutRule } = {},
): void {
  if (inner === 1 && !dropout)
    return launchRows(cuda, 'sums.sumRows', [outer, length], input, factor, output);
  const dropped = Dropout(dropout?.rate ?? 0, dropout?.seed ?? 0);
  launchColumns(cuda, 'sums.sumColumns', [length, outer * inner], inner, input, dropped, factor, output);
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
