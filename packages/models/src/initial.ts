// Initial weights. Each parameter has a stream of its own, so adding one changes no other.
import { type Random, randomFor } from '@millrace/core';
import { ownVariable } from '@millrace/tensor';
import type * as tf from '@tensorflow/tfjs';
import { sizeOf } from './weights.js';

/** Writes a parameter's values over zeros. */
export type Fill = (values: Float32Array, random: Random) => void;

export const constant =
  (value: number): Fill =>
  (values) =>
    values.fill(value);

export const uniform =
  (bound: number): Fill =>
  (values, random) => {
    for (let i = 0; i < values.length; i++) values[i] = (2 * random.float() - 1) * bound;
  };

/** Two values at a time, by Box and Muller's method. */
export const normal =
  (deviation: number): Fill =>
  (values, random) => {
    for (let i = 0; i < values.length; i += 2) {
      const radius = deviation * Math.sqrt(-2 * Math.log(1 - random.float()));
      const angle = 2 * Math.PI * random.float();
      values[i] = radius * Math.cos(angle);
      values[i + 1] = radius * Math.sin(angle);
    }
  };

export type Parameter = readonly [name: string, shape: readonly number[], fill: Fill];

/** With a `seed` of `null` they are zeros, for weights that are loaded next. */
export function initialParameters(
  parameters: Iterable<Parameter>,
  seed: number | null,
): Map<string, tf.Variable> {
  return new Map(
    Array.from(parameters, ([name, shape, fill]) => {
      const values = new Float32Array(sizeOf(shape));
      if (seed !== null) fill(values, randomFor(seed, 'initial', name));
      return [name, ownVariable(values, shape)];
    }),
  );
}
