import { openShards } from '@millrace/core';
import { gameBatches, gameBatchesPerEpoch } from '@millrace/features';
import { Grp } from '@millrace/models';
import { useDevice } from '@millrace/tensor';
import { train } from '@millrace/train';

await useDevice();
const games = (await openShards('data/games', 'games')).split('train');
await train({
  model: new Grp(),
  out: 'runs/own',
  settings: { train: { steps: 20 }, optimizer: { lr: 3e-3 } },
  data: {
    batchesPerEpoch: gameBatchesPerEpoch(games, 512),
    batches: (from) => gameBatches(games, { batchSize: 512, seed: 0, from, epochs: Infinity }),
  },
}).forEach((event) => {
  if (event.type === 'step') console.log(event.step, event.loss);
});
