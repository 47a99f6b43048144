// The baseline learns nothing: a pair's score is the product of its ends' training degrees in that relation.
import { type Outcome, outcomeOf, type Trial, weightAt } from './trial.js';

const NEWTON_STEPS = 6;
/** Keeps the fit finite where degrees separate the pairs completely, or not at all. */
const RIDGE = 1e-3;

function degreeProducts({ index, links: { rows, columns } }: Trial): Float32Array {
  return new Float32Array(rows.length).map(
    (_, i) => index.rows.degrees[rows[i]] * index.columns.degrees[columns[i]],
  );
}

/** For its loss: a logistic curve over log(1 + product), fitted to the very pairs that it is judged on. */
function calibrate(trial: Trial, products: Float32Array): (product: number) => number {
  const logs = products.map(Math.log1p);
  let [slope, bias] = [0, 0];
  for (let step = 0; step < NEWTON_STEPS; step++) {
    let [bySlope, byBias, xx, x1, ones] = [RIDGE * slope, RIDGE * bias, RIDGE, 0, RIDGE];
    for (let i = 0; i < logs.length; i++) {
      const [x, weight] = [logs[i], weightAt(trial, i)];
      const chance = 1 / (1 + Math.exp(-slope * x - bias));
      const [error, curve] = [weight * (chance - Number(i < trial.edges)), weight * chance * (1 - chance)];
      bySlope += error * x;
      byBias += error;
      xx += curve * x * x;
      x1 += curve * x;
      ones += curve;
    }
    const determinant = xx * ones - x1 * x1;
    slope -= (ones * bySlope - x1 * byBias) / determinant;
    bias -= (xx * byBias - x1 * bySlope) / determinant;
  }
  return (product) => slope * Math.log1p(product) + bias;
}

export function baselineOutcome(trial: Trial): Outcome {
  const products = degreeProducts(trial);
  return outcomeOf(trial, products, calibrate(trial, products));
}
