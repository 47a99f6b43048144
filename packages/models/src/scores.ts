import { type Batch, UserError } from '@millrace/core';
import * as tf from '@tensorflow/tfjs';
import type { Model, ScoreContext, Scores } from './model.js';

/** The model's scores, checked: of a tensor with a value for each row, only the first would be reported. */
export function scoresOf<B extends Batch>(model: Model<B>, batch: B, context: ScoreContext): Scores {
  const scores = model.score(batch, context) as Record<string, unknown> | undefined;
  if (!(scores?.loss instanceof tf.Tensor))
    throw new UserError(`The score of ${model.name} must return { loss }, with a scalar tensor as the loss.`);
  for (const [name, score] of Object.entries(scores)) {
    if (score instanceof tf.Tensor && (name === 'loss' ? score.rank === 0 : score.size === 1)) continue;
    const found =
      score instanceof tf.Tensor
        ? `[${(score as tf.Tensor).shape.join(', ')}]`
        : `a JavaScript ${typeof score}`;
    throw new UserError(`The ${name} of ${model.name} must be a scalar, not ${found}.`);
  }
  return scores as Scores;
}
