// Strided views, and running a program over them.
import * as tf from '@tensorflow/tfjs';
import { type Around, type Machine, MOST_AXES, type View } from './primitives.js';
import { COPY, type Program } from './program.js';

type Info = tf.TensorInfo;

export function stridesOf(shape: readonly number[]): number[] {
  const strides = shape.slice();
  for (let axis = shape.length - 1, step = 1; axis >= 0; step *= shape[axis--]) strides[axis] = step;
  return strides;
}

/** A tensor's values in order, seen in another shape if one is given. */
export const viewOf = (tensor: Info, shape = tensor.shape): View => ({
  tensor,
  offset: 0,
  strides: stridesOf(shape),
});

/** A tensor of shape `own`, repeated to fill `shape`. */
export function broadcast(tensor: Info, shape: readonly number[], own = tensor.shape): View {
  const strides = shape.slice();
  for (let axis = shape.length - 1, at = own.length - 1, step = 1; axis >= 0; axis--, at--) {
    const length = at < 0 ? 1 : own[at];
    strides[axis] = length === 1 ? 0 : step;
    step *= length;
  }
  return { tensor, offset: 0, strides };
}

/** The part of a view that starts at `corner`. */
export const from = ({ tensor, offset, strides }: View, corner: readonly number[]): View => ({
  tensor,
  offset: corner.reduce((at, step, axis) => at + step * strides[axis], offset),
  strides,
});

export function around(shape: number[], first: number, last = first): Around {
  const size = tf.util.sizeFromShape;
  return [size(shape.slice(0, first)), size(shape.slice(first, last + 1)), size(shape.slice(last + 1))];
}

const isView = (operand: View | number): operand is View => typeof operand !== 'number';

/** Runs a program at every place of `shape`. It computes in int32 where that is exact for all of its inputs. */
export function evaluate(
  machine: Machine,
  program: Program,
  shape: readonly number[],
  inputs: readonly (View | number)[],
  outputs: readonly View[],
): void {
  if (shape.includes(0)) return;
  const read = inputs.filter(isView);
  const views = read.concat(outputs);
  // Innermost first. Axes that run on from each other in every view become one.
  const lengths: number[] = [];
  const axes: number[] = [];
  for (let axis = shape.length - 1; axis >= 0; axis--) {
    if (shape[axis] === 1) continue;
    const last = axes.length - 1;
    const runsOn = ({ strides }: View): boolean => strides[axis] === strides[axes[last]] * lengths[last];
    if (last >= 0 && views.every(runsOn)) lengths[last] *= shape[axis];
    else lengths[axes.push(axis) - 1] = shape[axis];
  }
  if (axes.length > MOST_AXES) {
    const outermost = axes[axes.length - 1];
    for (let step = 0; step < shape[outermost]; step++) {
      const moved = (view: View): View => ({ ...view, offset: view.offset + step * view.strides[outermost] });
      const own = inputs.map((input) => (isView(input) ? moved(input) : input));
      evaluate(machine, program, shape.with(outermost, 1), own, outputs.map(moved));
    }
    return;
  }
  const merged = ({ tensor, offset, strides }: View): View => ({
    tensor,
    offset,
    strides: axes.map((axis) => strides[axis]),
  });
  const inIntegers =
    program.suitsIntegers &&
    (read.length > 0 ? read : outputs).every(({ tensor }) => tensor.dtype !== 'float32') &&
    inputs.every((input) => isView(input) || input === (input | 0));
  const operands = inputs.map((input) => (isView(input) ? merged(input) : input));
  machine.primitives.evaluate(program, lengths, operands, outputs.map(merged), inIntegers);
}

/** A new tensor that holds a program's one result. */
export function evaluated(
  machine: Machine,
  program: Program,
  shape: number[],
  inputs: readonly (View | number)[],
  dtype: tf.DataType = 'float32',
): Info {
  const output = machine.allocate(shape, dtype);
  evaluate(machine, program, shape, inputs, [viewOf(output)]);
  return output;
}

/** The same over tensors that broadcast against each other. */
export function mapped(
  machine: Machine,
  program: Program,
  inputs: readonly (Info | number)[],
  dtype?: tf.DataType,
): Info {
  let shape: number[] = [];
  for (const input of inputs)
    if (typeof input !== 'number') shape = tf.backend_util.assertAndGetBroadcastShape(shape, input.shape);
  const views = inputs.map((input) => (typeof input === 'number' ? input : broadcast(input, shape)));
  return evaluated(machine, program, shape, views, dtype);
}

export const copy = (machine: Machine, shape: readonly number[], input: View | number, output: View): void =>
  evaluate(machine, COPY, shape, [input], [output]);

/** A new tensor with a view's values. */
export const copied = (machine: Machine, shape: number[], view: View): Info =>
  evaluated(machine, COPY, shape, [view], view.tensor.dtype);
