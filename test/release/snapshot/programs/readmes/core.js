import { fromPull, openShards, pacedMap } from '@millrace/core';

const shards = await openShards('data/games', 'games');
console.log(shards.manifest.rows);
await fromPull(() => shards.split('val').rowGroups)
  .pipe(pacedMap((group) => group.read(['final_scores'])))
  .forEach((arrowBatch) => console.log(`${arrowBatch.numRows} games, the first ${arrowBatch.get(0)}`));
