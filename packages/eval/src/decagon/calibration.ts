// Turns scores that only rank into logits, by a fitted logistic curve (Platt scaling).
import { relationsWhere, sum } from '@millrace/core/internal';
import type { Decagon, Embeddings } from '@millrace/models';
import { valuesOf } from '@millrace/tensor/internal';
import { type Trial, trialOf, weightAt } from './trial.js';

export type Curve = (score: number) => number;

const MOST_EDGES = 10_000;
const NEWTON_STEPS = 12;
/** Keeps the fit finite where the scores separate the pairs completely, or not at all. */
const RIDGE = 1e-3;

/** Each trial weighs the same, as in the metrics. */
export function fittedCurve(
  trials: readonly Trial[],
  scores: readonly Float32Array[],
  steps = NEWTON_STEPS,
): Curve {
  let [slope, bias] = [0, 0];
  for (let step = 0; step < steps; step++) {
    let [bySlope, byBias, xx, x1, ones] = [RIDGE * slope, RIDGE * bias, RIDGE, 0, RIDGE];
    for (const [t, trial] of trials.entries()) {
      for (let i = 0, own = scores[t]; i < own.length; i++) {
        const [x, weight] = [own[i], weightAt(trial, i) / trials.length];
        const chance = 1 / (1 + Math.exp(-slope * x - bias));
        const [error, curve] = [weight * (chance - Number(i < trial.edges)), weight * chance * (1 - chance)];
        bySlope += error * x;
        byBias += error;
        xx += curve * x * x;
        x1 += curve * x;
        ones += curve;
      }
    }
    const determinant = xx * ones - x1 * x1;
    slope -= (ones * bySlope - x1 * byBias) / determinant;
    bias -= (xx * byBias - x1 * bySlope) / determinant;
  }
  return (score) => slope * score + bias;
}

/**
 * From a model's scores to logits, by a family's place in the graph. A softmax leaves the scores' level open, so its
 * curves are fitted to the validation edges, or for a family that has none to the training edges.
 */
export function calibrator(
  model: Decagon,
  degreeShare: number,
): (embeddings: Embeddings) => Promise<Curve[]> {
  const { graph, families, config } = model;
  const byFamily = graph.families.map((family) => {
    if (config.loss !== 'softmax' || !families.includes(family.name)) return [];
    const relations = relationsWhere(graph, (other) => other === family);
    function trialsOf(split: 'val' | 'train'): Trial[] {
      const stride = Math.ceil(sum(relations.map((r) => graph.edges[split][r].rows.length)) / MOST_EDGES);
      return relations.flatMap((relation) => trialOf(graph, relation, split, degreeShare, stride) ?? []);
    }
    const heldOut = trialsOf('val');
    return heldOut.length > 0 ? heldOut : trialsOf('train');
  });
  return async (embeddings) => {
    const curves: Curve[] = [];
    for (const trials of byFamily) {
      const scores: Float32Array[] = [];
      for (const { links } of trials) scores.push(await valuesOf(() => model.logits(embeddings, links)));
      curves.push(trials.length > 0 ? fittedCurve(trials, scores) : (score) => score);
    }
    return curves;
  };
}
