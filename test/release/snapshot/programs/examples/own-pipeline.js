// Shards into an RxJS pipeline of your own: how often the leader at South 4 goes on to win.
//
//   npx millrace convert games --out data/games
//   node examples/own-pipeline.js data/games
import { fromPull, openShards, pacedMap, ranksOf } from '@millrace/core';
import { filter, lastValueFrom, map, mergeMap, reduce } from 'rxjs';

const SOUTH_4 = 7;

const shards = await openShards(process.argv[2], 'games');

// A row group is read only when the pipeline is ready for it, so memory does not grow with the data.
const rows = fromPull(() => shards.split('all').rowGroups).pipe(
  pacedMap((group) => group.read(['rounds', 'rank_by_player'])),
  mergeMap((arrowBatch) => arrowBatch.toArray()),
);

const { games, won } = await lastValueFrom(
  rows.pipe(
    map((row) => ({
      // Each round is [round, honba, kyotaku, and the four scores as it starts].
      southFour: [...row.rounds].find((round) => round.get(0) === SOUTH_4),
      places: [...row.rank_by_player],
    })),
    filter(({ southFour }) => southFour !== undefined),
    map(({ southFour, places }) => places[ranksOf([...southFour].slice(3)).indexOf(0)]),
    reduce(({ games, won }, place) => ({ games: games + 1, won: won + Number(place === 0) }), {
      games: 0,
      won: 0,
    }),
  ),
);
console.log(`The leader at South 4 won ${won} of ${games} games.`);
