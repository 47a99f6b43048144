// One update from one or more batches. Each batch counts by its samples, so accumulating equals one large batch.
import { type Batch, type Random, randomFor, UserError } from '@millrace/core';
import { sum, withSeededRandom } from '@millrace/core/internal';
import type { Model, Scores } from '@millrace/models';
import { type PendingScores, scoresOf } from '@millrace/models/internal';
import {
  backpropagate,
  clipFactor,
  eachStep,
  held,
  type Precision,
  withPrecision,
} from '@millrace/tensor/internal';
import * as tf from '@tensorflow/tfjs';
import { withStateListed } from './listed-state.js';
import type { Optimizer } from './optimizer.js';
import type { TrainerSettings } from './settings.js';

/** While a step is recorded, `step` and `rate` may be read only inside `eachStep`. */
export interface StepPlan {
  readonly settings: TrainerSettings;
  readonly step: number;
  readonly rate: number;
  /** Of the forward and backward passes. The update is float32. */
  readonly precision: Precision;
}

/** A stream that each replay opens anew. */
function streamOf(open: () => Random): Random {
  const own = eachStep({}, () => {
    let stream: Random | undefined;
    return { random: (): Random => (stream ??= open()) };
  });
  return { float: () => own.random().float(), below: (count) => own.random().below(count) };
}

export interface Weighing {
  readonly counts: readonly number[];
  /** Each batch's part of the samples. A replay refills them, as it does a batch's arrays. */
  readonly shares: Float32Array;
}

/** `total` is more than the batches' own samples where other ranks have the rest. */
export function weigh(
  batches: readonly Batch[],
  total = sum(batches.map(({ samples }) => samples)),
): Weighing {
  const counts = batches.map(({ samples }) => samples);
  return { counts, shares: new Float32Array(counts.map((count) => count / total)) };
}

/** The batches' part in the gradients of a mean, and their scores. The caller disposes of both. */
export function gradientsOf<B extends Batch>(
  model: Model<B>,
  batches: readonly B[],
  { counts, shares }: Weighing,
  plan: StepPlan,
): { gradients: Map<string, tf.Tensor>; pending: PendingScores[] } {
  const trainable = [...model.parameters].filter(([, variable]) => variable.trainable);
  const variables = trainable.map(([, variable]) => variable);
  const { pieces = 1, recompute } = plan.settings.train;
  const gradients = new Map<string, tf.Tensor>();
  const pending: PendingScores[] = [];
  tf.tidy(() => {
    for (const [index, batch] of batches.entries()) {
      const [samples, share] = [counts[index], shares.subarray(index, index + 1)];
      if (samples === 0) continue;
      // A batch's pieces share its stream, and so drop what the whole batch would.
      const random = (...keys: (number | string)[]): Random =>
        streamOf(() => randomFor(plan.settings.seed, 'step', plan.step, Math.floor(index / pieces), ...keys));
      const ambient = random('Math.random', batch.firstRow ?? 0);
      const forward = (): tf.Scalar => {
        const scores = withSeededRandom(
          () => ambient,
          () => withStateListed(model, () => scoresOf(model, batch, { training: true, random, recompute })),
        );
        const kept = Object.entries(scores).map(([name, score]) => [name, held(score)]);
        pending.push({ scores: Object.fromEntries(kept) as Scores, samples });
        return share[0] === 1 ? scores.loss : scores.loss.mul(tf.tensor(share, []));
      };
      const own = withPrecision(plan.precision, () => backpropagate(forward, variables));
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
  plan: StepPlan,
): void {
  if (gradients.size === 0) return;
  const { clip_norm, clip_value } = plan.settings.train;
  optimizer.update(
    gradients,
    () => plan.rate,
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
  weighing = weigh(batches),
): PendingScores[] {
  let scores: PendingScores[] = [];
  tf.tidy(() => {
    const { gradients, pending } = gradientsOf(model, batches, weighing, plan);
    applyGradients(optimizer, gradients, plan);
    scores = pending;
  });
  return scores;
}
