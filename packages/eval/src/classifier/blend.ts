// The weights of two models' logits that give the lowest cross-entropy. Their sum is a temperature, which calibrates.
import { USUAL_BLEND } from '@millrace/models/internal';
import { summarise } from './predict.js';

/** A Gaussian prior keeps each weight near its mean unless many rows say otherwise. */
const PRIOR = { means: USUAL_BLEND, precision: 30 };
const MOST_STEPS = 50;

type Pair = [number, number];

export const blendOf = (parts: readonly Float32Array[], [a, b]: Pair): Float32Array =>
  parts[0].map((logit, i) => a * logit + b * parts[1][i]);

/** The penalised loss at some weights, with its gradient and the three values of its Hessian. */
interface Objective {
  readonly weights: Pair;
  readonly loss: number;
  readonly gradient: number[];
  readonly hessian: number[];
}

function objective(parts: readonly Float32Array[], labels: Int32Array, weights: Pair): Objective {
  const [[one, other], classes] = [parts, parts[0].length / labels.length];
  const all = blendOf(parts, weights);
  const gradient = weights.map((weight, i) => PRIOR.precision * (weight - PRIOR.means[i]));
  let loss = (gradient[0] ** 2 + gradient[1] ** 2) / (2 * PRIOR.precision);
  let [aa, ab, bb] = [PRIOR.precision, 0, PRIOR.precision];
  labels.forEach((label, row) => {
    const at = row * classes;
    const { logSum } = summarise(all.subarray(at, at + classes));
    let [a, b] = [0, 0];
    for (let i = at; i < at + classes; i++) {
      const p = Math.exp(all[i] - logSum);
      a += p * one[i];
      b += p * other[i];
      aa += p * one[i] * one[i];
      ab += p * one[i] * other[i];
      bb += p * other[i] * other[i];
    }
    [aa, ab, bb] = [aa - a * a, ab - a * b, bb - b * b];
    loss += logSum - all[at + label];
    gradient[0] += a - one[at + label];
    gradient[1] += b - other[at + label];
  });
  return { weights, loss, gradient, hessian: [aa, ab, bb] };
}

/** By Newton's method, with neither weight below 0. Each of the two `parts` is [labels, classes]. */
export function fitBlend(parts: readonly Float32Array[], labels: Int32Array): Pair {
  let best = objective(parts, labels, PRIOR.means);
  for (let step = 0, length = 1; step < MOST_STEPS; step++) {
    const { weights, gradient } = best;
    const isHeld = weights.map((weight, i) => weight === 0 && gradient[i] > 0);
    const [[ga, gb], [aa, joint, bb]] = [gradient, best.hessian];
    const ab = isHeld.includes(true) ? 0 : joint;
    const moves = [bb * ga - ab * gb, aa * gb - ab * ga].map((move) => (length * move) / (aa * bb - ab * ab));
    const next = weights.map((weight, i) => Math.max(0, weight - moves[i])) as Pair;
    if (!next.some((weight, i) => Math.abs(weight - weights[i]) > 1e-4)) break;
    const tried = objective(parts, labels, next);
    [best, length] = tried.loss < best.loss ? [tried, 1] : [best, length / 2];
  }
  return best.weights;
}
