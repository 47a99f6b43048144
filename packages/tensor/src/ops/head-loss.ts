import * as tf from '@tensorflow/tfjs';
import { type Labelled, logLikelihood, scoredTokens } from './cross-entropy.js';
import { linear } from './linear.js';
import { type Operation, requireShape, run } from './operation.js';
import { scaled } from './scale.js';

/** The gradients are taken while a slice's logits exist, which saves computing them a second time. */
export const HeadLoss: Operation<
  { input: tf.Tensor; weight: tf.Tensor },
  Labelled & { readonly isFrozen?: boolean },
  { inputGradient?: tf.Tensor; weightGradient?: tf.Tensor }
> = {
  name: 'HeadLoss',
  outputs: () => ({ output: [] }),
  saved: ({ input, weight }, { isFrozen }, isRecording) =>
    isRecording ? { inputGradient: input.shape, ...(!isFrozen && { weightGradient: weight.shape }) } : {},
  portable: ({ input, weight }, { labels, kept }) => ({
    output: logLikelihood(linear(input, weight), labels).div(-kept),
  }),
  gradient: (lossGradient, { inputGradient, weightGradient }) => ({
    input: scaled(inputGradient as tf.Tensor, 1, lossGradient),
    weight: (weightGradient && scaled(weightGradient, 1, lossGradient)) as tf.Tensor,
  }),
};

/**
 * `crossEntropy(linear(input, weight), labels)` for input [rows, width] and weight [classes, width]. The kernel
 * holds only a slice of the logits at a time. Rows labelled -100 are left out; if all are, the loss is 0.
 */
export function linearCrossEntropy(input: tf.Tensor, weight: tf.Tensor, labels: Int32Array): tf.Scalar {
  if (labels.length === 0) return tf.tidy(() => linear(input, weight).sum());
  const [classes, width] = weight.shape;
  requireShape('The weight', weight, [classes, width]);
  requireShape('The input', input, [labels.length, width]);
  return run(HeadLoss, { input, weight }, scoredTokens(labels, classes)).output as tf.Scalar;
}
