// A model of your own on Millrace's trainer: it guesses a game's finishing order from one scoreboard alone.
// Running it again with more steps resumes.
//
//   npx millrace convert games --out data/games
//   node examples/custom-model.js data/games runs/scoreboard 500
import { openShards, randomFor, RANK_ORDERS } from '@millrace/core';
import { gameDataset } from '@millrace/features';
import { accuracy, crossEntropy, linear, ownVariable, useDevice } from '@millrace/tensor';
import { metricsLog, train } from '@millrace/train';
import * as tf from '@tensorflow/tfjs';
import { lastValueFrom, tap } from 'rxjs';

const [data, out, steps] = process.argv.slice(2);
const [INPUTS, HIDDEN, batchSize] = [7, 32, 256];

await useDevice();

/** @type {(outputs: number, inputs: number) => tf.Variable} */
const weight = (outputs, inputs) => {
  const random = randomFor('start', outputs, inputs);
  const values = Float32Array.from({ length: outputs * inputs }, () => (random.float() - 0.5) / inputs);
  return ownVariable(values, [outputs, inputs]);
};
const [hidden, head] = [weight(HIDDEN, INPUTS), weight(RANK_ORDERS.length, HIDDEN)];

/** @type {import('@millrace/models').Model<import('@millrace/core').PackedBatch>} */
const model = {
  name: 'scoreboard',
  parameters: new Map(Object.entries({ hidden, head })),
  score({ values, width, labels }) {
    // Any TensorFlow.js operation may stand between the fused ones.
    const boards = tf.tensor2d(values, [labels.length, width]);
    const logits = linear(tf.elu(linear(boards, hidden)), head);
    return { loss: crossEntropy(logits, labels), accuracy: accuracy(logits, labels) };
  },
};

const shards = await openShards(data, 'games');
await lastValueFrom(
  train({
    model,
    out,
    settings: { train: { steps: Number(steps) }, optimizer: { lr: 0.01 } },
    data: gameDataset(shards, 'train', { batchSize }),
    validate: gameDataset(shards, 'val', { batchSize }),
  }).pipe(
    metricsLog(out),
    tap((event) => {
      if (event.type === 'validation')
        console.log(
          `step ${event.step}: train ${event.train.loss.toFixed(4)}, val ${event.val.loss.toFixed(4)}`,
        );
    }),
  ),
);
