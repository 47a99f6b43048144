// Weights as plain arrays, outside any device.
import { UserError } from '@millrace/core';
import { sum } from '@millrace/core/internal';
import { overwrite, viewValues } from '@millrace/tensor/internal';
import type * as tf from '@tensorflow/tfjs';
import { bitsOf } from './formats/element-types.js';

export interface NamedArray {
  readonly shape: readonly number[];
  readonly values: Float32Array;
}

export type Weights = ReadonlyMap<string, NamedArray>;

const makers = new WeakMap<NamedArray, () => Float32Array>();

/**
 * An array that takes no memory until it is used, so that a large model passes through one tensor at a time.
 * Reading `values` keeps them, as with any array. `valuesOf` does not.
 */
export function deferredArray(shape: readonly number[], make: () => Float32Array): NamedArray {
  let kept: Float32Array | undefined;
  const array = {
    shape,
    get values() {
      return (kept ??= make());
    },
  };
  makers.set(array, () => kept ?? make());
  return array;
}

export function valuesOf(array: NamedArray): Float32Array {
  return makers.get(array)?.() ?? array.values;
}

/** 256 MB. */
const MOST_HELD_FLOATS = 2 ** 26;

/** Small weights are made at once, and then do not need their files. */
export function heldIfSmall(weights: Weights): Weights {
  if (sum([...weights.values()].map(({ shape }) => sizeOf(shape))) > MOST_HELD_FLOATS) return weights;
  return new Map(
    [...weights].map(([name, array]) => [name, { shape: array.shape, values: valuesOf(array) }]),
  );
}

export interface OptimizerState {
  /** How many updates each parameter has had. */
  readonly updates: Readonly<Record<string, number>>;
  /** Named `<parameter>.<PyTorch's name for the state>`, such as `fc.0.bias.exp_avg`. */
  readonly tensors: Weights;
}

/** What a weights file says about itself, such as class names or a tokenizer. */
export type Metadata = Readonly<Record<string, string>>;

/** What another tool needs to go on training, or hands to us. */
export interface TrainingState {
  readonly step: number;
  readonly weights: Weights;
  readonly optimizer: OptimizerState;
  readonly metadata?: Metadata;
}

export function untrained(weights: Weights, metadata?: Metadata): TrainingState {
  return { step: 0, weights, optimizer: { updates: {}, tensors: new Map() }, metadata };
}

export function sizeOf(shape: readonly number[]): number {
  return shape.reduce((size, length) => size * length, 1);
}

export function requireAtMost(most: number, parameters: number, advice: string): void {
  if (parameters <= most) return;
  throw new UserError(
    `The network would have ${Math.round(parameters / 1e6)} million parameters, and the limit is ${most / 1e6} million. ${advice}`,
  );
}

/** A copy of the variables' values. */
export function weightsOf(variables: ReadonlyMap<string, tf.Variable>): Weights {
  return new Map(
    [...variables].map(([name, variable]) => [
      name,
      { shape: variable.shape, values: variable.dataSync<'float32'>() },
    ]),
  );
}

/** The same on any device: WebGPU cannot be read at once. */
export async function readWeights(variables: ReadonlyMap<string, tf.Variable>): Promise<Weights> {
  const weights = new Map<string, NamedArray>();
  for (const [name, variable] of variables)
    weights.set(name, { shape: variable.shape, values: await variable.data<'float32'>() });
  return weights;
}

/** The same with no copy where the device allows. The arrays hold the present values until `work` ends. */
export async function viewWeights<T>(
  variables: ReadonlyMap<string, tf.Variable>,
  work: (weights: Weights) => Promise<T>,
): Promise<T> {
  // An update copies a variable whose memory is shared, so the clones keep their values.
  const clones = [...variables].map(([name, variable]) => [name, variable.clone()] as const);
  try {
    const weights = new Map<string, NamedArray>();
    for (const [name, clone] of clones)
      weights.set(name, { shape: clone.shape, values: await viewValues(clone) });
    return await work(weights);
  } finally {
    for (const [, clone] of clones) clone.dispose();
  }
}

/** The first way in which the weights do not fit the variables, if there is one. */
export function misfit(
  variables: ReadonlyMap<string, Pick<NamedArray, 'shape'>>,
  weights: Weights,
): string | undefined {
  for (const [name, { shape }] of variables) {
    const given = weights.get(name)?.shape;
    if (!given) return `it has no ${name}`;
    if (given.join() !== shape.join())
      return `its ${name} is [${given.join(', ')}], not [${shape.join(', ')}]`;
  }
  const extra = [...weights.keys()].find((name) => !variables.has(name));
  return extra && `its ${extra} is not part of the network`;
}

/** Sets all the variables, or none. `source` names the weights in the error. */
export function loadWeights(
  variables: ReadonlyMap<string, tf.Variable>,
  weights: Weights,
  source: string,
): void {
  const problem = misfit(variables, weights);
  if (problem) throw new UserError(`${source} does not fit this network: ${problem}.`);
  for (const [name, variable] of variables) overwrite(variable, valuesOf(weights.get(name) as NamedArray));
}

const EXPONENT = 0x7f800000;

export function isAllFinite(values: Float32Array): boolean {
  const bits = bitsOf(values);
  for (let i = 0; i < bits.length; i++) if ((bits[i] & EXPONENT) === EXPONENT) return false;
  return true;
}

/** The name of the first array that holds a NaN or an infinity. */
export function findNonFinite(weights: Weights): string | undefined {
  return [...weights].find(([, array]) => !isAllFinite(valuesOf(array)))?.[0];
}

/** Gives back a new model with the weights loaded, or disposes of it if they do not fit. */
export function withWeights<M extends { parameters: ReadonlyMap<string, tf.Variable>; dispose(): void }>(
  model: M,
  weights: Weights,
  source: string,
): M {
  try {
    loadWeights(model.parameters, weights, source);
    return model;
  } catch (error) {
    model.dispose();
    throw error;
  }
}
