import type * as tf from '@tensorflow/tfjs';
import { type Operation, requireShape, run } from './operation.js';
import { scaled } from './scale.js';

/** A hinge if it has a margin. `slopes` is the loss's slope at each score. */
export const LinkLoss: Operation<{ scores: tf.Tensor }, { margin?: number }, { slopes: tf.Tensor }> = {
  name: 'LinkLoss',
  outputs: () => ({ output: [] }),
  saved: ({ scores }) => ({ slopes: scores.shape }),
  portable({ scores }, { margin }) {
    const wrong = scores.reshape([-1, 2]).mul([-1, 1]);
    return { output: (margin === undefined ? wrong.softplus() : wrong.sum(1).add(margin).relu()).mean() };
  },
  gradient: (lossGradient, { slopes }) => ({ scores: scaled(slopes, 1, lossGradient) }),
};

/**
 * Over logits that list each edge and then its negative: the mean binary cross-entropy, or with a margin the mean
 * over the edges of max(0, negative - edge + margin).
 */
export function linkLoss(scores: tf.Tensor, margin?: number): tf.Scalar {
  requireShape('The scores', scores, [scores.size + (scores.size % 2)]);
  return run(LinkLoss, { scores }, { margin }).output as tf.Scalar;
}
