// A kind of data and a model of your own: from a visit's events, does the visitor buy? Each line of a log is a visit:
//   {"events": [{"type": "view", "seconds": 12}, {"type": "cart", "seconds": 3}], "bought": true}
//
//   npx millrace convert ./examples/event-logs.js visits/
//   npx millrace train ./examples/event-logs.js --set model.hidden=64
//   npx millrace report runs/purchase --model ./examples/event-logs.js --out report.html
import { defineKind } from '@millrace/core';
import { defineRecipe } from '@millrace/recipes';
import * as tf from '@tensorflow/tfjs';

const TYPES = ['view', 'search', 'cart', 'review'];

export const visits = defineKind({
  name: 'visits',
  columns: { types: 'int32[]', seconds: 'float32[]', bought: 'uint8' },
  content: ['types', 'seconds'],
  parseLine(line) {
    /** @type {{ events: { type: string, seconds: number }[], bought: boolean }} */
    const { events, bought } = JSON.parse(line);
    const types = events.map(({ type }) => TYPES.indexOf(type));
    if (types.includes(-1)) throw new Error('an event is of an unknown type');
    return { types, seconds: events.map(({ seconds }) => seconds), bought: Number(bought) };
  },
});

export const purchase = defineRecipe({
  name: 'purchase',
  kind: visits,
  defaults: { model: { hidden: 32, dropout: 0.1 }, optimizer: { lr: 0.01 } },
  batch: (rows) => ({
    // The time that each visit spent on each type of event.
    times: rows.map(({ types, seconds }) => {
      const totals = TYPES.map(() => 0);
      for (let i = 0; i < types.length; i++) totals[types[i]] += seconds[i];
      return totals.map(Math.log1p);
    }),
    bought: rows.map(({ bought }) => [bought]),
  }),
  model: ({ model }) =>
    tf.sequential({
      layers: [
        tf.layers.dense({ inputShape: [TYPES.length], units: model.hidden, activation: 'relu' }),
        tf.layers.batchNormalization({ momentum: 0.9 }),
        tf.layers.dropout({ rate: model.dropout }),
        tf.layers.dense({ units: 1 }),
      ],
    }),
  score({ times, bought }, forward) {
    const [logits, targets] = [forward(tf.tensor2d(times)), tf.tensor2d(bought)];
    return {
      loss: tf.losses.sigmoidCrossEntropy(targets, logits),
      accuracy: tf.step(logits).equal(targets).mean(),
    };
  },
});
