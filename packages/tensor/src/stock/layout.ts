// Kernels that move values and change none.
import * as tf from '@tensorflow/tfjs';
import { sizeOf } from '../backends/backend.js';
import type { Machine, View } from '../primitives/primitives.js';
import { COPY } from '../primitives/program.js';
import { copied, copy, evaluated, from, stridesOf, viewOf } from '../primitives/views.js';
import { type Info, shared, type StockKernels } from './stock-kernel.js';

const { parseAxisParam, sizeFromShape } = tf.util;

/** The values from `start` on along one axis. */
function along(view: View, axis: number, start: number): View {
  return { ...view, offset: view.offset + start * view.strides[axis] };
}

/** Each piece is seen with its shape in `shapes`. */
function joined(machine: Machine, pieces: Info[], shapes: number[][], axis: number): Info | undefined {
  if (pieces.some(({ dtype }) => dtype !== pieces[0].dtype)) return undefined;
  tf.backend_util.assertParamsConsistent(shapes, axis);
  const output = machine.allocate(tf.backend_util.computeOutShape(shapes, axis), pieces[0].dtype);
  let start = 0;
  for (const [i, shape] of shapes.entries()) {
    copy(machine, shape, viewOf(pieces[i], shape), along(viewOf(output), axis, start));
    start += shape[axis];
  }
  return output;
}

export function transposed(machine: Machine, x: Info, perm: number[]): Info {
  const [shape, strides] = [x.shape, stridesOf(x.shape)].map((all) => perm.map((axis) => all[axis]));
  const moving = perm.filter((axis) => x.shape[axis] !== 1);
  if (moving.every((axis, i) => i === 0 || axis > moving[i - 1])) return shared(machine, x, shape);
  return copied(machine, shape, { tensor: x, offset: 0, strides });
}

const withAxis = (shape: number[], axis: number): number[] =>
  shape.toSpliced(axis < 0 ? shape.length + 1 + axis : axis, 0, 1);

/** These touch no values, so they serve strings too. */
export const relabellingKernels: StockKernels = {
  [tf.Identity]: (machine, { x }) => shared(machine, x, x.shape),

  [tf.Reshape](machine, { x }, { shape }: tf.ReshapeAttrs) {
    const complete = tf.util.inferFromImplicitShape(shape, sizeOf(x));
    return sizeFromShape(complete) === sizeOf(x) ? shared(machine, x, complete) : undefined;
  },

  [tf.ExpandDims]: (machine, { input }, { dim }: tf.ExpandDimsAttrs) =>
    dim < -1 - input.shape.length ? undefined : shared(machine, input, withAxis(input.shape, dim)),
};

export const layoutKernels: StockKernels = {
  [tf.Transpose]: (machine, { x }, { perm }: tf.TransposeAttrs) => transposed(machine, x, perm),

  [tf.Slice](machine, { x }, { begin, size }: tf.SliceAttrs) {
    const [corner, shape] = tf.slice_util.parseSliceParams(x, begin, size);
    tf.slice_util.assertParamsValid(x, corner, shape);
    return corner.some((start) => start < 0) ? undefined : copied(machine, shape, from(viewOf(x), corner));
  },

  [tf.StridedSlice](machine, { x }, given: tf.StridedSliceAttrs) {
    const { beginMask, endMask, ellipsisMask, newAxisMask, shrinkAxisMask } = given;
    const masks = [beginMask, endMask, ellipsisMask, newAxisMask, shrinkAxisMask] as const;
    const slice = tf.slice_util.sliceInfo(x.shape, given.begin, given.end, given.strides, ...masks);
    const shape = slice.begin.map((start, axis) =>
      Math.max(0, Math.ceil((slice.end[axis] - start) / slice.strides[axis])),
    );
    const size = sizeFromShape(shape);
    if (shape.length !== x.shape.length || size === 0 || size !== sizeFromShape(slice.finalShape))
      return undefined;
    const view = from(viewOf(x), slice.begin);
    const strides = view.strides.map((step, axis) => step * slice.strides[axis]);
    return { ...copied(machine, shape, { ...view, strides }), shape: slice.finalShape };
  },

  [tf.Reverse](machine, { x }, { dims }: tf.ReverseAttrs) {
    const axes = parseAxisParam(dims, x.shape);
    const view = from(
      viewOf(x),
      x.shape.map((length, axis) => (axes.includes(axis) ? length - 1 : 0)),
    );
    const strides = view.strides.map((step, axis) => (axes.includes(axis) ? -step : step));
    return copied(machine, x.shape, { ...view, strides });
  },

  [tf.Tile](machine, { x }, { reps }: tf.TileAttrs) {
    const interleaved = x.shape.flatMap((length, axis) => [reps[axis], length]);
    const strides = stridesOf(x.shape).flatMap((step) => [0, step]);
    const shape = x.shape.map((length, axis) => length * reps[axis]);
    return { ...copied(machine, interleaved, { tensor: x, offset: 0, strides }), shape };
  },

  [tf.PadV2](machine, { x }, { paddings, constantValue }: tf.PadV2Attrs) {
    if (paddings.length !== x.shape.length || paddings.flat().some((side) => side < 0)) return undefined;
    const shape = paddings.map(([before, after], axis) => before + x.shape[axis] + after);
    const output = evaluated(machine, COPY, shape, [constantValue], x.dtype);
    copy(
      machine,
      x.shape,
      viewOf(x),
      from(
        viewOf(output),
        paddings.map(([before]) => before),
      ),
    );
    return output;
  },

  [tf.SplitV](machine, { x }, { numOrSizeSplits, axis: given }: tf.SplitVAttrs) {
    const [axis] = parseAxisParam(given, x.shape);
    let end = 0;
    return tf.backend_util
      .prepareSplitSize(x, numOrSizeSplits, axis)
      .map((size) => copied(machine, x.shape.with(axis, size), along(viewOf(x), axis, (end += size) - size)));
  },

  [tf.Unpack](machine, { value }, { axis: given }: tf.UnpackAttrs) {
    const [axis] = parseAxisParam(given, value.shape);
    return Array.from({ length: value.shape[axis] }, (_, i) => ({
      ...copied(machine, value.shape.with(axis, 1), along(viewOf(value), axis, i)),
      shape: value.shape.toSpliced(axis, 1),
    }));
  },

  [tf.Concat](machine, inputs, { axis }: tf.ConcatAttrs) {
    const pieces = Object.values(inputs);
    return joined(
      machine,
      pieces,
      pieces.map(({ shape }) => shape),
      parseAxisParam(axis, pieces[0].shape)[0],
    );
  },

  [tf.Pack](machine, inputs, { axis }: tf.PackAttrs) {
    const [pieces, { shape }] = [Object.values(inputs), inputs[0]];
    if (axis < -1 - shape.length || pieces.some((piece) => !tf.util.arraysEqual(piece.shape, shape)))
      return undefined;
    const shapes = pieces.map(() => withAxis(shape, axis));
    return joined(machine, pieces, shapes, axis < 0 ? shape.length + 1 + axis : axis);
  },
};
