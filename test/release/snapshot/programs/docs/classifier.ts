import { encodingOf, type LabelledBatch, openShards } from '@millrace/core';
import { evaluateClasses } from '@millrace/eval';
import { denseBatchesPerEpoch, labelledBatches } from '@millrace/features';
import { asClassifier, type ClassNetwork } from '@millrace/models';
import { conv2d, linear, ownVariable, useDevice } from '@millrace/tensor';
import { train } from '@millrace/train';
import * as tf from '@tensorflow/tfjs';
import { lastValueFrom } from 'rxjs';

await useDevice();
const shards = await openShards('data/fashion');
const noise = Float32Array.from({ length: 16 * 25 }, () => (Math.random() - 0.5) / 5);
const filters = ownVariable(noise, [16, 1, 5, 5]);
const head = ownVariable(new Float32Array(10 * 1024), [10, 1024]);
const network: ClassNetwork<LabelledBatch> = {
  name: 'small',
  parameters: new Map(Object.entries({ filters, head })),
  logits({ values, shape }) {
    const images = tf.tensor(values, [...shape]);
    return linear(conv2d(images, filters, { activation: 'relu', pool: 3, flatten: true }), head);
  },
};
const batchSize = 128;
await lastValueFrom(
  train({
    model: asClassifier(network),
    out: 'runs/small',
    settings: { train: { epochs: 1 } },
    data: {
      batchesPerEpoch: denseBatchesPerEpoch(shards.split('train'), batchSize),
      batches: (from) => labelledBatches(shards, 'train', { batchSize, seed: 0, from, epochs: Infinity }),
    },
  }),
);
const heldOut = labelledBatches(shards, 'val', { batchSize });
console.log((await evaluateClasses(network, heldOut, encodingOf(shards))).metrics.accuracy);
