// The primitives on the card.
import type * as tf from '@tensorflow/tfjs';
import {
  type Around,
  type Matrix,
  MOST_AXES,
  type Primitives,
  REDUCTIONS,
  type View,
} from '../../primitives/primitives.js';
import { ADD, MOST_ARRAYS, MOST_INSTRUCTIONS, MOST_SLOTS } from '../../primitives/program.js';
import { sizeOf, withScratch } from '../backend.js';
import type { CudaBackend } from './backend.js';
import { LANES, launchColumns, launchEach, MULTIPROCESSORS, THREADS } from './grid.js';
import { type Field, struct, type Struct } from './parameters.js';
import { multiply, multiplyBy } from './product.js';
import { scatterAdd, sumAxis } from './sums.js';

/** In the order of `Type` in cuda/evaluate.cu. */
const TYPES: readonly tf.DataType[] = ['float32', 'int32', 'bool'];
const [Operand, OPERAND_WORDS] = [struct(`p ii ${'i'.repeat(MOST_AXES)}`), 4 + MOST_AXES];
const AroundStruct = struct('iiii');
const WindowStruct = struct('i'.repeat(15));

const padded = (numbers: readonly number[]): number[] =>
  Array.from({ length: MOST_AXES }, (_, axis) => numbers[axis] ?? 0);

/** An array in a struct, of which the end is not used. */
const listOf = (letters: string, fields: Field[], unusedWords: number): Struct => ({
  letters: `${letters}x`,
  fields: [...fields, unusedWords],
});

const aroundOf = (sizes: Around, { dtype }: tf.TensorInfo): Struct =>
  AroundStruct(...sizes, dtype !== 'float32');

const isPlain = (operand: View | number): operand is View =>
  typeof operand !== 'number' && operand.tensor.dtype === 'float32' && operand.strides[0] === 1;

/** A thread that took more of a line than this would keep the card waiting, unless the lines alone fill it. */
const [MOST_FOR_A_THREAD, MOST_CHUNKS] = [512, 4096];

function reduce(
  cuda: CudaBackend,
  ...[reduction, sizes, input, output]: Parameters<Primitives['reduce']>
): void {
  const [[outer, length, inner], kind] = [sizes, REDUCTIONS.indexOf(reduction)];
  const lanes = inner === 1 && length >= LANES ? LANES : 1;
  const threads = outer * inner * lanes;
  const givesValue = kind < REDUCTIONS.indexOf('argMax');
  const isLong = givesValue && length > MOST_FOR_A_THREAD * lanes && threads < MULTIPROCESSORS * THREADS;
  if (reduction === 'sum' && input.dtype === 'float32' && !(isLong && inner === 1))
    return sumAxis(cuda, sizes, input, output);
  const launch = (chunks: number, result: tf.TensorInfo): void =>
    launchEach(
      cuda,
      'axes.reduce',
      threads * chunks,
      lanes,
      chunks,
      aroundOf(sizes, input),
      kind,
      input,
      result,
    );
  if (!isLong) return launch(1, output);
  const chunks = Math.min(MOST_CHUNKS, Math.ceil(length / lanes / LANES));
  withScratch(cuda, [[outer, chunks, inner]], (parts) => {
    launch(chunks, parts);
    reduce(cuda, reduction, [outer, chunks, inner], { ...parts, dtype: input.dtype }, output);
  });
}

export function cardPrimitives(cuda: CudaBackend): Primitives {
  const at = ({ tensor, offset }: Pick<Matrix, 'tensor' | 'offset'>): number => cuda.address(tensor, offset);
  const operandOf = (view: View, slot: number): Struct =>
    Operand(at(view), TYPES.indexOf(view.tensor.dtype), slot, ...padded(view.strides));

  return {
    evaluate(program, lengths, inputs, outputs, inIntegers) {
      const count = lengths.reduce((all, length) => all * length, 1);
      // The tape and residual networks add so often that it is worth sparing the interpreter.
      const views = [...inputs, ...outputs];
      if (program === ADD && lengths.length === 1 && views.every(isPlain))
        return launchEach(
          cuda,
          'elementwise.addScaled',
          count,
          at(views[0]),
          at(views[1]),
          1,
          undefined,
          at(views[2]),
        );

      const { code, literals, results, slots } = program;
      const [arrays, constants]: [Struct[], number[]] = [[], []];
      for (const [slot, input] of [...inputs, ...literals].entries()) {
        if (typeof input === 'number') constants.push(slot, input);
        else arrays.push(operandOf(input, slot));
      }
      const counts = [arrays.length, outputs.length, constants.length / 2, code.length];
      arrays.push(...outputs.map((output, i) => operandOf(output, results[i])));
      const job = {
        letters: `${'i'.repeat(6 + MOST_AXES)}sss`,
        fields: [
          ...[inIntegers, lengths.length, ...padded(lengths), ...counts],
          listOf('s'.repeat(arrays.length), arrays, OPERAND_WORDS * (MOST_ARRAYS - arrays.length)),
          listOf(
            (inIntegers ? 'ii' : 'if').repeat(constants.length / 2),
            constants,
            MOST_SLOTS - constants.length,
          ),
          listOf('i'.repeat(code.length), Array.from(code), MOST_INSTRUCTIONS - code.length),
        ],
      };
      cuda.launcher.launch(
        'evaluate.evaluate',
        Math.ceil(count / THREADS),
        [count, job],
        4 * THREADS * slots,
      );
    },

    reduce: (...args) => reduce(cuda, ...args),

    scan: (sizes, exclusive, reverse, input, output) =>
      launchEach(
        cuda,
        'axes.scan',
        sizes[0] * sizes[2],
        aroundOf(sizes, input),
        exclusive,
        reverse,
        input,
        output,
      ),

    gather(sizes, ids, input, output) {
      const count = ids instanceof Int32Array ? ids.length : sizeOf(ids);
      launchEach(cuda, 'axes.gather', sizeOf(output), aroundOf(sizes, input), count, ids, input, output);
    },

    scatterAdd: (shape, ids, values, sums) => scatterAdd(cuda, ids, values, { ...sums, shape: [...shape] }),

    multiply({ a, b, c, residual, ...rest }) {
      const by = (right: Matrix): void =>
        multiply(cuda, {
          ...rest,
          a: { ...a, at: at(a) },
          b: { ...right, at: at(right) },
          c: at(c),
          cStride: c.stride,
          bias: residual,
          biasStride: residual ? rest.sizes[1] : 0,
        });
      if (!b.isPacked) return by(b);
      withScratch(cuda, [[2 * sizeOf(b.tensor)]], (tensor) => {
        launchEach(cuda, 'elementwise.widen', sizeOf(tensor), b.tensor, undefined, b.stride, tensor);
        by({ ...b, tensor });
      });
    },

    slide(name, window, a, b, c) {
      const [images, height, width, channels, rows, columns, filters, sizeY, sizeX] = window;
      const [rule, places, area] = [WindowStruct(...window), images * rows * columns, sizeY * sizeX];
      const product = (sizes: [number, number, number], left: tf.TensorInfo, right: tf.TensorInfo): void =>
        multiplyBy(cuda, `convolution.${name}`, rule, { sizes, a: { at: left }, b: { at: right }, c });
      if (name === 'conv2d') product([places, filters, area * channels], a, b);
      else if (name === 'conv2dInputGradient')
        product([images * height * width, channels, area * filters], a, b);
      else if (name === 'conv2dWeightGradient') product([area * channels, filters, places], b, a);
      else if (name === 'depthwiseWeightGradient')
        launchColumns(cuda, `channelwise.${name}`, [places, area * channels], rule, a, b, c);
      else launchEach(cuda, `channelwise.${name}`, sizeOf(c), rule, a, b, c);
    },
  };
}
