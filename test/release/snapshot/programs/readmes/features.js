import { openShards, toPull } from '@millrace/core';
import { gameBatches, toPadded } from '@millrace/features';

const games = (await openShards('data/games', 'games')).split('train');
for await (const batch of toPull(gameBatches(games, { batchSize: 512, seed: 0 }))) {
  // Given as the option `from`, `batch.next` goes on after this batch.
  console.log(toPadded(batch).shape, batch.next);
}
