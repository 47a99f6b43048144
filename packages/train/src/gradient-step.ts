// One update from one or more batches. Each batch counts by its samples, so accumulating equals one large batch.
import { type Batch, randomFor } from '@millrace/core';
import { sum } from '@millrace/core/internal';
import type { Metrics } from '@millrace/eval';
import { addTo, emptyTally, meansOf, readScores } from '@millrace/eval/internal';
import type { Model } from '@millrace/models';
import { jointNorm } from '@millrace/tensor/internal';
import * as tf from '@tensorflow/tfjs';
import type { Optimizer } from './optimizer.js';
import type { TrainerSettings } from './settings.js';

/** PyTorch adds this to the norm that it divides by. */
const NORM_GUARD = 1e-6;

/** Returns the batches' scores before the update. If the loss is not finite, nothing is updated. */
export function gradientStep<B extends Batch>(
  model: Model<B>,
  optimizer: Optimizer,
  batches: readonly B[],
  { settings, step, rate }: { settings: TrainerSettings; step: number; rate: number },
): Metrics {
  const samples = sum(batches.map((batch) => batch.samples));
  const variables = [...model.parameters.values()];
  const gradients = new Map<string, tf.Tensor>();
  const accumulates = batches.length > 1;
  const tally = emptyTally();
  tf.tidy(() => {
    for (const [index, batch] of batches.entries()) {
      if (batch.samples === 0) continue;
      const random = randomFor.bind(undefined, settings.seed, 'step', step, index);
      const { grads } = tf.variableGrads(() => {
        const scores = model.score(batch, { training: true, random });
        addTo(tally, readScores(scores), batch.samples);
        return batch.samples === samples ? scores.loss : scores.loss.mul(batch.samples / samples);
      }, variables);
      for (const [name, variable] of model.parameters) {
        if (!(variable.name in grads)) continue;
        const [gradient, earlier] = [grads[variable.name], gradients.get(name)];
        // A sum starts as a clone, since two parameters may have been given the same tensor.
        gradients.set(name, accumulates ? (earlier?.add(gradient) ?? gradient.clone()) : gradient);
        earlier?.dispose();
      }
      if (accumulates) tf.dispose(grads);
    }
    if (!Number.isFinite(tally.sums.loss)) return;
    const { clip_norm, clip_value } = settings.train;
    const scale = clip_norm
      ? Math.min(1, clip_norm / (jointNorm([...gradients.values()]).dataSync()[0] + NORM_GUARD))
      : 1;
    optimizer.update(gradients, rate, scale, clip_value);
  });
  return meansOf(tally);
}
