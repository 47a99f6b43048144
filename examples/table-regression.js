// A regression model on the built-in kind `table`, which reads the columns, scales them and fills their gaps.
//
//   npx millrace sample table --out plants
//   npx millrace convert table plants --label height_cm --numeric-label
//   npx millrace train ./examples/table-regression.js
//   npx millrace eval runs/regression --model ./examples/table-regression.js
import { UserError } from '@millrace/core';
import { defineRecipe } from '@millrace/recipes';
import * as tf from '@tensorflow/tfjs';

export default defineRecipe({
  name: 'regression',
  kind: 'table',
  defaults: { model: { hidden: 64 }, optimizer: { lr: 3e-3 } },
  batch(rows, { encoding: { target } }) {
    if (!target) throw new UserError('The table has classes. Convert it with --numeric-label.');
    return {
      inputs: rows.map(({ inputs }) => [...inputs]),
      targets: rows.map(({ label }) => [(Number(label) - target.mean) / target.deviation]),
      deviation: target.deviation,
    };
  },
  model: ({ model, inputShape }) =>
    tf.sequential({
      layers: [
        tf.layers.dense({ inputShape, units: model.hidden, activation: 'relu' }),
        tf.layers.dense({ units: 1 }),
      ],
    }),
  score({ inputs, targets, deviation }, forward) {
    const errors = forward(tf.tensor2d(inputs)).sub(tf.tensor2d(targets));
    // Guessing the mean has a loss of 1. The mean absolute error is in the label's own unit.
    return { loss: errors.square().mean(), absolute_error: errors.abs().mean().mul(deviation) };
  },
});
