import { type GameResult, type Rounds, UserError } from '@millrace/core';
import { chunksOf, refusalOf } from '../inputs/items.js';
import { listFiles, type ReadOptions } from '../inputs/list-files.js';
import { Skip } from '../skip.js';
import { readLog } from './read-log.js';

/** A game that may still be going on. */
export interface GameSoFar extends Partial<GameResult> {
  readonly source: string;
  readonly rounds: Rounds;
}

/** Reads finished and unfinished games, in order. Anything else is an error. */
export async function* readGamesSoFar(
  inputs: readonly string[],
  options: ReadOptions = {},
): AsyncGenerator<GameSoFar> {
  for await (const chunk of chunksOf(await listFiles(inputs, options))) {
    for (const { item } of chunk) {
      const log = readLog(item, options.encoding);
      if (log instanceof Skip && log.reason === 'damaged' && options.acceptDamaged) continue;
      if (log instanceof Skip) throw refusalOf(log.of(item.source));
      const { rounds, ending } = log;
      if (rounds.length === 0) throw new UserError(`${item.source} cannot be used: no round has started.`);
      yield { source: item.source, rounds, ...(ending instanceof Skip ? {} : ending) };
    }
  }
}
