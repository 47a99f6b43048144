// Whether an element stays is a hash of the seed and its index, so every device drops the same ones and the
// backward pass needs no mask. Each backend has the same hash.
import * as tf from '@tensorflow/tfjs';
import { eachStep } from '../replay/each-step.js';
import { type Operation, run } from './operation.js';

export interface Dropout {
  /** The share that is dropped, from 0 to below 1. */
  readonly rate: number;
  /** A whole number below 2^32. Each use needs its own, as `drawDropout` gives. */
  readonly seed: number;
}

export const Drop: Operation<{ input: tf.Tensor }, Dropout> = {
  name: 'Dropout',
  outputs: ({ input }) => ({ output: input.shape }),
  portable: ({ input }, rule) => ({ output: input.mul(factorsOnHost(input.shape, rule)) }),
  gradient: (outputGradient, _, rule) => ({ input: dropout(outputGradient, rule) }),
};

const INDEX_STEP = 0x9e3779b1;

/** An operation's attributes with a rule's rate and seed, which are checked. */
export function withDropout<Attributes extends object>(
  attributes: Attributes,
  rule: Dropout = { rate: 0, seed: 0 },
): Attributes & Dropout {
  const { rate } = rule;
  if (!(rate >= 0 && rate < 1))
    throw new RangeError(`A dropout rate must be from 0 to below 1, not ${rate}.`);
  if (rate === 0) return { ...attributes, rate, seed: 0 };
  return eachStep({ ...attributes, rate }, () => {
    const { seed } = rule;
    if (seed !== seed >>> 0) throw new RangeError('A dropout seed must be a whole number below 2^32.');
    return { seed };
  });
}

/**
 * A rule with the next seed from `random`, which a replayed step draws anew. With `first`, it is for the part of a
 * tensor that starts at that element, and drops what the whole tensor's rule drops there.
 */
export function drawDropout(rate: number, random: { below(count: number): number }, first = 0): Dropout {
  return eachStep({ rate }, () => ({ seed: (Math.imul(first, INDEX_STEP) + random.below(2 ** 31)) >>> 0 }));
}

/** 0 or 1 / (1 - rate) for each element. */
export function dropoutFactors(shape: number[], rule: Dropout): tf.Tensor {
  return tf.tidy(() => dropout(tf.fill(shape, 1), rule));
}

function factorsOnHost(shape: number[], { rate, seed }: Dropout): tf.Tensor {
  const factors = new Float32Array(tf.util.sizeFromShape(shape));
  const threshold = Math.floor(Math.fround(rate) * 2 ** 24);
  for (let i = 0; i < factors.length; i++) {
    let word = (Math.imul(i, INDEX_STEP) + seed) | 0;
    word = Math.imul(word ^ (word >>> 16), 0x7feb352d);
    word = Math.imul(word ^ (word >>> 15), 0x846ca68b);
    if (word >>> 8 >= threshold) factors[i] = 1 / (1 - rate);
  }
  return tf.tensor(factors, shape);
}

/** Zeroes a share of the elements and scales up the others. With no rule, or a rate of 0, it gives `input` itself. */
export function dropout<T extends tf.Tensor>(input: T, rule?: Dropout): T {
  if (!rule || rule.rate === 0) return input;
  return run(Drop, { input }, withDropout({}, rule)).output as T;
}
