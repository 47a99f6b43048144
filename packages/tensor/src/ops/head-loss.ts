import * as tf from '@tensorflow/tfjs';
import { crossEntropy, keptLabels, type Labelled } from './cross-entropy.js';
import { linear } from './linear.js';
import { type Operation, requireShape, run } from './operation.js';
import { scaled } from './scale.js';

/** The gradients are taken while a slice's logits exist, which saves computing them a second time. */
export const HeadLoss: Operation<
  { input: tf.Tensor; weight: tf.Tensor },
  Labelled,
  { inputGradient?: tf.Tensor; weightGradient?: tf.Tensor }
> = {
  name: 'HeadLoss',
  outputs: () => ({ output: [] }),
  saved: ({ input, weight }, _, isRecording) =>
    isRecording ? { inputGradient: input.shape, weightGradient: weight.shape } : {},
  portable: ({ input, weight }, { labels }) => ({ output: crossEntropy(linear(input, weight), labels) }),
  gradient: (lossGradient, { inputGradient, weightGradient }) => ({
    input: scaled(inputGradient as tf.Tensor, 1, lossGradient),
    weight: scaled(weightGradient as tf.Tensor, 1, lossGradient),
  }),
};

/**
 * `crossEntropy(linear(input, weight), labels)` for input [rows, width] and weight [classes, width]. The kernel
 * holds only a slice of the logits at a time.
 */
export function linearCrossEntropy(input: tf.Tensor, weight: tf.Tensor, labels: Int32Array): tf.Scalar {
  if (labels.length === 0) return tf.tidy(() => crossEntropy(linear(input, weight), labels));
  const [classes, width] = weight.shape;
  requireShape('The weight', weight, [classes, width]);
  requireShape('The input', input, [labels.length, width]);
  return run(HeadLoss, { input, weight }, keptLabels(labels, classes)).output as tf.Scalar;
}
