// Resizing of images [images, height, width, channels].
import * as tf from '@tensorflow/tfjs';
import type { Machine } from '../primitives/primitives.js';
import { compile, COPY } from '../primitives/program.js';
import { around, broadcast, copied, evaluate, evaluated, viewOf } from '../primitives/views.js';
import { reduced } from './reductions.js';
import { type Info, isEmpty, isFloat, type StockKernels, using } from './stock-kernel.js';

/** [images, height, times, width, times, channels], if resizing to `size` repeats each pixel a whole number of times. */
function blocksOf(images: Info, size: number[], alignCorners: boolean): number[] | undefined {
  const [count, height, width, channels] = images.shape;
  const blocks = [count, height, size[0] / height, width, size[1] / width, channels];
  const isWhole = blocks.every((length) => Number.isInteger(length) && length > 0);
  return isWhole && isFloat(images) && !alignCorners ? blocks : undefined;
}

/** For each place along an axis of the result, the places of the input that it is a weighted sum of. */
type Mixture = { place: number; weight: number }[][];

type Settings = tf.ResizeBilinearAttrs;
type Method = (from: number, to: number, given: Settings) => Mixture;

const ratioOf = (from: number, to: number, { alignCorners }: Settings): number =>
  alignCorners && to > 1 ? (from - 1) / (to - 1) : from / to;

function nearest(from: number, to: number, given: Settings): Mixture {
  return Array.from({ length: to }, (_, i) => {
    const at = ratioOf(from, to, given) * (given.halfPixelCenters ? i + 0.5 : i);
    return [{ place: Math.min(from - 1, given.alignCorners ? Math.round(at) : Math.floor(at)), weight: 1 }];
  });
}

function bilinear(from: number, to: number, given: Settings): Mixture {
  const ratio = ratioOf(from, to, given);
  return Array.from({ length: to }, (_, i) => {
    const at = given.halfPixelCenters ? ratio * (i + 0.5) - 0.5 : ratio * i;
    const below = Math.max(0, Math.floor(at));
    return [
      { place: below, weight: 1 - (at - below) },
      { place: Math.min(from - 1, Math.ceil(at)), weight: at - below },
    ];
  });
}

function transposeOf(mixture: Mixture, length: number): Mixture {
  const turned: Mixture = Array.from({ length }, () => []);
  for (const [i, terms] of mixture.entries())
    for (const { place, weight } of terms) turned[place].push({ place: i, weight });
  return turned;
}

const ADD_WEIGHTED = compile((sum, term, weight) => sum.add(term.mul(weight)));

/** One gather for each term of the longest sum. */
function mixed(machine: Machine, x: Info, axis: number, mixture: Mixture): Info {
  const shape = x.shape.with(axis, mixture.length);
  const sums = evaluated(machine, COPY, shape, [0]);
  const own = shape.slice(axis).fill(1, 1);
  using(machine, machine.allocate(shape), (terms) => {
    for (let i = 0; mixture.some(({ length }) => length > i); i++) {
      const places = Int32Array.from(mixture, (sum) => sum.at(i)?.place ?? -1);
      machine.primitives.gather(around(x.shape, axis), places, x, terms);
      const values = Float32Array.from(mixture, (sum) => sum.at(i)?.weight ?? 0);
      using(
        machine,
        { dataId: machine.write(values, own, 'float32'), shape: own, dtype: 'float32' },
        (weights) =>
          evaluate(
            machine,
            ADD_WEIGHTED,
            shape,
            [viewOf(sums), viewOf(terms), broadcast(weights, shape)],
            [viewOf(sums)],
          ),
      );
    }
  });
  return sums;
}

const mixedBothWays = (machine: Machine, x: Info, [down, across]: Mixture[]): Info =>
  using(machine, mixed(machine, x, 2, across), (rows) => mixed(machine, rows, 1, down));

function resized(machine: Machine, method: Method, images: Info, given: Settings): Info | undefined {
  if (!isFloat(images) || isEmpty(images) || !given.size.every((to) => Number.isInteger(to) && to > 0))
    return undefined;
  return mixedBothWays(
    machine,
    images,
    given.size.map((to, i) => method(images.shape[i + 1], to, given)),
  );
}

/** tfjs's own are right only for one square image, and overlook `halfPixelCenters`. */
function gradientOf(
  machine: Machine,
  method: Method,
  { images, dy }: Record<string, Info>,
  given: Settings,
): Info | undefined {
  if (!isFloat(dy) || isEmpty(dy) || isEmpty(images)) return undefined;
  const back = (axis: number): Mixture =>
    transposeOf(method(images.shape[axis], dy.shape[axis], given), images.shape[axis]);
  return mixedBothWays(machine, dy, [1, 2].map(back));
}

export const resizingKernels: StockKernels = {
  [tf.ResizeBilinear]: (machine, { images }, given) => resized(machine, bilinear, images, given),
  [tf.ResizeBilinearGrad]: (machine, inputs, given) => gradientOf(machine, bilinear, inputs, given),

  [tf.ResizeNearestNeighbor](machine, { images }, given: Settings) {
    const blocks = blocksOf(images, given.size, given.alignCorners);
    if (!blocks) return resized(machine, nearest, images, given);
    const view = broadcast(images, blocks, blocks.with(2, 1).with(4, 1));
    return { ...copied(machine, blocks, view), shape: images.shape.toSpliced(1, 2, ...given.size) };
  },

  [tf.ResizeNearestNeighborGrad](machine, { images, dy }, given: Settings) {
    const blocks = isFloat(dy) && blocksOf(images, dy.shape.slice(1, 3), given.alignCorners);
    if (!blocks) return gradientOf(machine, nearest, { images, dy }, given);
    const sums = reduced(machine, 'sum', { dataId: dy.dataId, dtype: dy.dtype, shape: blocks }, [2, 4]);
    return { ...sums, shape: images.shape };
  },
};
