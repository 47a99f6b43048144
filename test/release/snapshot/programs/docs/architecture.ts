import { openShards } from '@millrace/core';
import { meanScores } from '@millrace/eval';
import { gameBatches, gameBatchesPerEpoch } from '@millrace/features';
import { readGames, writeGames } from '@millrace/ingest';
import { Grp } from '@millrace/models';
import { useDevice } from '@millrace/tensor';
import { metricsLog, train } from '@millrace/train';
import { filter, lastValueFrom } from 'rxjs';

await lastValueFrom(
  readGames(['logs']).pipe(
    filter((game) => 'rounds' in game && game.rounds.length >= 8),
    writeGames({ out: 'data/long' }),
  ),
);

await useDevice();
const shards = await openShards('data/long', 'games');
const [games, model, batchSize] = [shards.split('train'), new Grp(), 512];
train({
  model,
  out: 'runs/long',
  settings: { train: { epochs: 5 }, schedule: { name: 'cosine' } },
  data: {
    batchesPerEpoch: gameBatchesPerEpoch(games, batchSize),
    batches: (from) => gameBatches(games, { batchSize, seed: 0, from, epochs: Infinity }),
  },
  validate: () => meanScores(model, gameBatches(shards.split('val'), { batchSize })),
})
  .pipe(
    metricsLog('runs/long'),
    filter((event) => event.type === 'validation'),
  )
  .subscribe(({ step, val }) => console.log(step, val.loss));
