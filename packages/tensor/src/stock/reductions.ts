import * as tf from '@tensorflow/tfjs';
import { sizeOf } from '../backends/backend.js';
import { apply } from '../primitives/expression.js';
import type { Machine, Reduction } from '../primitives/primitives.js';
import { compile, COPY, DIVIDE } from '../primitives/program.js';
import { around, broadcast, evaluate, mapped, viewOf } from '../primitives/views.js';
import {
  type Info,
  isEmpty,
  isFloat,
  shared,
  type StockKernel,
  type StockKernels,
  using,
} from './stock-kernel.js';

const SHIFTED_EXP = compile((x, largest) => apply('exp', x.sub(largest)));

/** Keeps the axes, with a length of 1. Each run of neighbouring axes is one pass, the innermost first. */
export function reduced(machine: Machine, reduction: Reduction, x: Info, axes: readonly number[]): Info {
  const last = x.shape.findLastIndex((length, axis) => length !== 1 && axes.includes(axis));
  if (last < 0) return shared(machine, x, x.shape);
  const first =
    x.shape.findLastIndex((length, axis) => axis < last && length !== 1 && !axes.includes(axis)) + 1;
  const shape = x.shape.map((length, axis) => (axis >= first && axis <= last ? 1 : length));
  return using(machine, machine.allocate(shape, x.dtype), (output) => {
    machine.primitives.reduce(reduction, around(x.shape, first, last), x, output);
    return reduced(machine, reduction, output, axes);
  });
}

const cast = (machine: Machine, x: Info, dtype: tf.DataType): Info =>
  x.dtype === dtype ? shared(machine, x, x.shape) : mapped(machine, COPY, [x], dtype);

type Axes = Partial<tf.SumAttrs & tf.MaxAttrs>;

/** It reduces in the type that `typeOf` gives, and `finish` makes the kernel's result of that. */
function reductionKernel(
  reduction: Reduction,
  typeOf: (x: Info) => tf.DataType,
  finish: (machine: Machine, result: Info, x: Info) => Info,
): StockKernel {
  return (machine, { x }, { axis, reductionIndices, keepDims }: Axes) => {
    if (isEmpty(x)) return undefined;
    const axes = tf.util.parseAxisParam((axis ?? reductionIndices) as number[], x.shape);
    const result = using(machine, cast(machine, x, typeOf(x)), (input) =>
      using(machine, reduced(machine, reduction, input, axes), (own) => finish(machine, own, x)),
    );
    return keepDims ? result : { ...result, shape: x.shape.filter((_, i) => !axes.includes(i)) };
  };
}

const numberType = (x: Info): tf.DataType => (isFloat(x) ? 'float32' : 'int32');
const extreme = (reduction: Reduction): StockKernel =>
  reductionKernel(reduction, numberType, (machine, result, x) => cast(machine, result, x.dtype));

const placeOf =
  (reduction: Reduction): StockKernel =>
  (machine, { x }, { axis: given }: tf.ArgMaxAttrs) => {
    const [axis] = tf.util.parseAxisParam(given, x.shape);
    if (axis === undefined || x.dtype === 'bool' || isEmpty(x)) return undefined;
    const output = machine.allocate(x.shape.toSpliced(axis, 1), 'int32');
    machine.primitives.reduce(reduction, around(x.shape, axis), x, output);
    return output;
  };

export const reductionKernels: StockKernels = {
  [tf.Sum]: reductionKernel('sum', numberType, (machine, sum) => shared(machine, sum, sum.shape)),
  [tf.Mean]: reductionKernel(
    'sum',
    () => 'float32',
    (machine, sum, x) => mapped(machine, DIVIDE, [sum, sizeOf(x) / sizeOf(sum)]),
  ),
  [tf.Max]: extreme('max'),
  [tf.Min]: extreme('min'),
  [tf.Any]: extreme('max'),
  [tf.All]: extreme('min'),
  [tf.ArgMax]: placeOf('argMax'),
  [tf.ArgMin]: placeOf('argMin'),

  [tf.Cumsum](machine, { x }, { axis, exclusive, reverse }: tf.CumsumAttrs) {
    if (!(axis >= 0 && axis < x.shape.length) || x.dtype === 'bool' || isEmpty(x)) return undefined;
    const output = machine.allocate(x.shape, x.dtype);
    machine.primitives.scan(around(x.shape, axis), exclusive, reverse, x, output);
    return output;
  },

  [tf.Softmax](machine, { logits }, { dim }: tf.SoftmaxAttrs) {
    const [{ shape }, last] = [logits, [logits.shape.length - 1]];
    const isAlongLast = shape.length > 0 && (dim === -1 || dim === last[0]);
    if (!isAlongLast || !isFloat(logits) || isEmpty(logits)) return undefined;
    const output = using(machine, reduced(machine, 'max', logits, last), (largest) =>
      mapped(machine, SHIFTED_EXP, [logits, largest]),
    );
    using(machine, reduced(machine, 'sum', output, last), (sums) =>
      evaluate(machine, DIVIDE, shape, [viewOf(output), broadcast(sums, shape)], [viewOf(output)]),
    );
    return output;
  },
};
