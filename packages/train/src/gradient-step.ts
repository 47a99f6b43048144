// One update from one or more batches. Each batch counts by its samples, so accumulating equals one large batch.
import { type Batch, randomFor, UserError } from '@millrace/core';
import { sum } from '@millrace/core/internal';
import type { Model, Scores } from '@millrace/models';
import { type PendingScores, withSeededRandom } from '@millrace/models/internal';
import { backpropagate, clipFactor } from '@millrace/tensor/internal';
import * as tf from '@tensorflow/tfjs';
import { withStateListed } from './listed-state.js';
import type { Optimizer } from './optimizer.js';
import type { TrainerSettings } from './settings.js';

export interface StepPlan {
  readonly settings: TrainerSettings;
  readonly step: number;
  readonly rate: number;
}

/** The batches' part in the gradients of a mean over `samples`, and their scores. The caller disposes of both. */
export function gradientsOf<B extends Batch>(
  model: Model<B>,
  batches: readonly B[],
  samples: number,
  { settings, step }: StepPlan,
): { gradients: Map<string, tf.Tensor>; pending: PendingScores[] } {
  const trainable = [...model.parameters].filter(([, variable]) => variable.trainable);
  const variables = trainable.map(([, variable]) => variable);
  const gradients = new Map<string, tf.Tensor>();
  const pending: PendingScores[] = [];
  tf.tidy(() => {
    for (const [index, batch] of batches.entries()) {
      if (batch.samples === 0) continue;
      const random = randomFor.bind(undefined, settings.seed, 'step', step, index);
      const own = backpropagate(() => {
        const scores = withSeededRandom(
          () => random('Math.random', batch.firstRow ?? 0),
          () => withStateListed(model, () => model.score(batch, { training: true, random })),
        );
        if (scores.loss.rank > 0)
          throw new UserError(
            `The loss of ${model.name} must be a scalar, not [${scores.loss.shape.join(', ')}].`,
          );
        const kept = Object.entries(scores).map(([name, score]) => [name, tf.keep(score.clone())]);
        pending.push({ scores: Object.fromEntries(kept) as Scores, samples: batch.samples });
        return batch.samples === samples ? scores.loss : scores.loss.mul(batch.samples / samples);
      }, variables);
      if (!own.some(Boolean))
        throw new UserError(`The loss of ${model.name} does not depend on any trainable parameter.`);
      for (const [i, [name]] of trainable.entries()) {
        const [gradient, earlier] = [own[i], gradients.get(name)];
        if (!gradient) continue;
        gradients.set(name, earlier?.add(gradient) ?? gradient);
        if (earlier) tf.dispose([earlier, gradient]);
      }
    }
    return [...gradients.values()];
  });
  return { gradients, pending };
}

/** To be called inside a `tf.tidy`. */
export function applyGradients(
  optimizer: Optimizer,
  gradients: ReadonlyMap<string, tf.Tensor>,
  { settings, rate }: StepPlan,
): void {
  if (gradients.size === 0) return;
  const { clip_norm, clip_value } = settings.train;
  optimizer.update(
    gradients,
    rate,
    clip_norm ? clipFactor([...gradients.values()], clip_norm) : 1,
    clip_value,
  );
}

/** Returns the batches' scores before the update. The caller reads or disposes of them. */
export function gradientStep<B extends Batch>(
  model: Model<B>,
  optimizer: Optimizer,
  batches: readonly B[],
  plan: StepPlan,
): PendingScores[] {
  let scores: PendingScores[] = [];
  tf.tidy(() => {
    const { gradients, pending } = gradientsOf(
      model,
      batches,
      sum(batches.map(({ samples }) => samples)),
      plan,
    );
    applyGradients(optimizer, gradients, plan);
    scores = pending;
  });
  return scores;
}
