import * as tf from '@tensorflow/tfjs';
import { eachStep } from '../replay/each-step.js';
import { type Operation, requireShape, run } from './operation.js';

/** PyTorch's `ignore_index`. */
const IGNORED = -100;

export interface Labelled {
  readonly labels: Int32Array;
  /** How many labels are not ignored. */
  readonly kept: number;
}

/** Summed over the rows whose label is a class, in stock operations. */
export function logLikelihood(logits: tf.Tensor, labels: Int32Array): tf.Tensor {
  const classes = tf.range(0, logits.shape[1] ?? 0, 1, 'int32');
  const isLabel = tf.equal(classes, tf.tensor(labels, [labels.length, 1]));
  // Selecting, not multiplying: a masked logit of minus infinity times zero is NaN.
  return tf.where(isLabel, tf.logSoftmax(logits), tf.zerosLike(logits)).sum();
}

export const CrossEntropy: Operation<{ logits: tf.Tensor }, Labelled, { logSums: tf.Tensor }> = {
  name: 'CrossEntropy',
  outputs: () => ({ output: [] }),
  saved: (_, { labels }) => ({ logSums: [labels.length] }),
  portable({ logits }, { labels, kept }) {
    const total = logLikelihood(logits, labels);
    return { output: kept > 0 ? total.div(-kept) : total.add(NaN) };
  },
};

export const Accuracy: Operation<{ logits: tf.Tensor }, Labelled> = {
  name: 'Accuracy',
  outputs: () => ({ output: [] }),
  portable: ({ logits }, { labels, kept }) => ({
    output: logits.argMax(1).equal(labels).cast('float32').sum().div(kept),
  }),
};

function countKept(labels: Int32Array, classes: number): number {
  let kept = 0;
  for (let i = 0, count = labels.length; i < count; i++) {
    const label = labels[i];
    if (label === IGNORED) continue;
    if (label < 0 || label >= classes)
      throw new RangeError(`Label ${label} is not one of ${classes} classes.`);
    kept++;
  }
  return kept;
}

export const keptLabels = (labels: Int32Array, classes: number): Labelled =>
  eachStep({ labels }, () => ({ kept: countKept(labels, classes) }));

/** `kept` is at least 1, so that the mean over no tokens is 0. */
export const scoredTokens = (labels: Int32Array, classes: number): Labelled =>
  eachStep({ labels }, () => ({ kept: Math.max(1, countKept(labels, classes)) }));

function checkLabels(logits: tf.Tensor, labels: Int32Array): Labelled {
  const classes = logits.shape[1] ?? 0;
  requireShape('The logits', logits, [labels.length, classes]);
  return keptLabels(labels, classes);
}

/**
 * The mean cross-entropy of logits [rows, classes]. Rows labelled -100 are left out; if all are, the loss
 * is NaN and the gradient zero, as in PyTorch.
 */
export function crossEntropy(logits: tf.Tensor, labels: Int32Array): tf.Scalar {
  return run(CrossEntropy, { logits }, checkLabels(logits, labels)).output as tf.Scalar;
}

/** The share of rows whose largest logit is at their label, among those not labelled -100. */
export function accuracy(logits: tf.Tensor, labels: Int32Array): tf.Scalar {
  return run(Accuracy, { logits }, checkLabels(logits, labels)).output as tf.Scalar;
}
