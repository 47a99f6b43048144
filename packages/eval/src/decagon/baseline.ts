// The baseline learns nothing: a pair's score is the product of its ends' training degrees in that relation.
import { fittedCurve } from './calibration.js';
import { type Outcome, outcomeOf, type Trial } from './trial.js';

const NEWTON_STEPS = 6;

/** Its loss is that of a logistic curve over log(1 + product), fitted to the very pairs that it is judged on. */
export function baselineOutcome(trial: Trial): Outcome {
  const {
    index,
    links: { rows, columns },
  } = trial;
  const products = new Float32Array(rows.length).map(
    (_, i) => index.rows.degrees[rows[i]] * index.columns.degrees[columns[i]],
  );
  const curve = fittedCurve([trial], [products.map(Math.log1p)], NEWTON_STEPS);
  return outcomeOf(trial, products, (product) => curve(Math.log1p(product)));
}
