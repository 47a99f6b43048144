import { openShards, readGraph } from '@millrace/core';
import { LinkPredictor, linkValidator } from '@millrace/eval';
import { edgeBatches, edgeBatchesPerEpoch, edgeGroups } from '@millrace/features';
import { Decagon } from '@millrace/models';
import { useDevice } from '@millrace/tensor';
import { train } from '@millrace/train';
import * as tf from '@tensorflow/tfjs';
import { lastValueFrom } from 'rxjs';

await useDevice();
const graph = await readGraph(await openShards('data/simulated-graph'));
// A loss of your own. Both tensors are [edges, 2]: an edge, and its negative.
const model = new Decagon(graph, edgeGroups(graph), {
  loss: (logits, targets) => tf.losses.meanSquaredError(targets, logits.sigmoid()),
});
const options = { batchSize: 4096, epochs: Infinity };
const data = {
  batchesPerEpoch: edgeBatchesPerEpoch(graph, options),
  batches: (from) => edgeBatches(graph, { ...options, from }),
};
const settings = { train: { epochs: 20 }, optimizer: { lr: 0.01 } };
await lastValueFrom(train({ model, data, settings, out: 'runs/own', validate: linkValidator(model) }));
console.log(await new LinkPredictor(model).top({ node: 'SIMULATED-D1', count: 5 }));
