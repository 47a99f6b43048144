import type { GameResult, Players, Rounds } from '@millrace/core';
import { PLAYERS_IN_WORDS } from '@millrace/core/lean';
import { chunksOf, refusalOf } from '../inputs/items.js';
import {
  filesInTurn,
  type FoundFile,
  type InputFile,
  measured,
  type ReadOptions,
} from '../inputs/list-files.js';
import { Skip, type Skipped } from '../skip.js';
import { playersAsked } from './players.js';
import { readLog } from './read-log.js';
import { isOfOtherPlayers } from './scorekeeper.js';

/** A game that may still be going on. */
export interface GameSoFar extends Partial<GameResult> {
  readonly source: string;
  readonly rounds: Rounds;
}

/** One at a time: a folder may hold a million files. */
function* measuredInTurn(files: Iterable<FoundFile>, options: ReadOptions): Generator<InputFile> {
  for (const file of files) yield measured(file, options);
}

/**
 * Reads finished and unfinished games of `players`, four by default, in order. Anything else is an error, or goes to
 * `onSkip` if that is given. A damaged archive is an error without `acceptDamaged`.
 */
export async function* readGamesSoFar(
  inputs: readonly string[],
  options: ReadOptions & { readonly players?: Players; readonly onSkip?: (skipped: Skipped) => void } = {},
): AsyncGenerator<GameSoFar> {
  const { encoding, acceptDamaged, onSkip } = options;
  const players = playersAsked(options);
  function passOver(skipped: Skipped): void {
    if (!(skipped.reason === 'damaged' ? acceptDamaged : onSkip)) throw refusalOf(skipped);
    onSkip?.(skipped);
  }
  for await (const chunk of chunksOf(measuredInTurn(await filesInTurn(inputs), options))) {
    for (const { item } of chunk) {
      const log = readLog(item, players, encoding);
      if (log instanceof Skip && isOfOtherPlayers(log))
        log.message += `, and the model is for ${PLAYERS_IN_WORDS[players]}`;
      if (log instanceof Skip) passOver(log.of(item.source));
      else if (log.rounds.length === 0) passOver(new Skip('empty', 'no round has started').of(item.source));
      else
        yield { source: item.source, rounds: log.rounds, ...(log.ending instanceof Skip ? {} : log.ending) };
    }
  }
}
