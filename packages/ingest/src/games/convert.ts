// Game logs to shards: list the files, parse them on workers, and hand the games to the writer.
import { fromPull, type Game, labelOf, type Manifest, type Players, toPull, UserError } from '@millrace/core';
import {
  aboutGames,
  DEFAULT_PLAYERS,
  type FlatGame,
  gamesToArrow,
  PLAYERS_IN_WORDS,
  playersOf,
  roundsIn,
  roundWidth,
  sum,
} from '@millrace/core/internal';
import type { Observable, OperatorFunction } from 'rxjs';
import { convert } from '../conversion/conversion.js';
import { type DrawnLayout, DrawnSplits } from '../conversion/drawn-splits.js';
import { rowsOf, writeShards } from '../conversion/pipeline.js';
import type { Chunk, Entry, Reader, Work } from '../conversion/reader.js';
import type { ConvertEvent, ConvertOptions, ReaderOptions, WriteOptions } from '../conversion/request.js';
import { type SourceFile, Sources } from '../conversion/sources.js';
import { type BuiltInKind, kindWith, type Storage } from '../conversion/storage.js';
import { keyOf } from '../fingerprint.js';
import { chunksOf } from '../inputs/items.js';
import { isUnreadable, type Skipped } from '../skip.js';
import { onWorkers } from '../worker-pool.js';
import { playersAsked } from './players.js';
import type { ReadResult, ReadTask } from './worker.js';

const GROUP_ROWS = 4096;

export interface ReadGamesOptions extends ReaderOptions {
  /** Four by default. Games of the other number are skipped. */
  readonly players?: Players;
  /** Keep East-only games, whose last round looks like the middle of a full game. */
  readonly eastOnly?: boolean;
}

export interface ConvertGamesOptions extends ConvertOptions, Pick<ReadGamesOptions, 'players' | 'eastOnly'> {}

function flattened({ source, rounds, finalScores, rankByPlayer }: Game): FlatGame {
  labelOf(rankByPlayer);
  const players = rankByPlayer.length as Players;
  const numbers = [...rounds.flat(), ...finalScores, ...rankByPlayer];
  const isWhole =
    rounds.length > 0 &&
    rounds.every((row) => row.length === roundWidth(players)) &&
    finalScores.length === players;
  if (!isWhole || !numbers.every(Number.isInteger)) {
    throw new RangeError(
      `${source}: a game of ${PLAYERS_IN_WORDS[players]} players needs rounds of ${roundWidth(players)} whole numbers, and ${players} final scores.`,
    );
  }
  return { source, players, numbers: Int32Array.from(numbers) };
}

function unflattened(game: FlatGame): Game {
  const { source, players } = game;
  const rest = [...game.numbers];
  const rounds = Array.from({ length: roundsIn(game) }, () => rest.splice(0, roundWidth(players)));
  return { source, rounds, finalScores: rest.splice(0, players), rankByPlayer: rest };
}

/** Where the reader's settings do not say how many players a set has, its first game does. */
function layoutFor(settings: Manifest['settings']): DrawnLayout<FlatGame> {
  let players = settings.players as Players | undefined;
  return {
    toArrow: gamesToArrow,
    groupRows: GROUP_ROWS,
    samplesIn: roundsIn,
    sourceOf: ({ source }) => source,
    keysOf(game) {
      if (game.players !== (players ??= game.players))
        throw new UserError(`${game.source}: games of three and of four players cannot go in one shard set.`);
      return { content: keyOf(game.numbers), bytes: game.numbers.byteLength };
    },
    about: () => aboutGames(players ?? DEFAULT_PLAYERS),
  };
}

const GAMES: Storage<Game | Skipped, FlatGame, undefined> = {
  name: 'games',
  settingsOf: ({ val_share, seed }) => ({ val_share, seed: val_share > 0 ? seed : 0 }),
  isOther: (earlier, { players = DEFAULT_PLAYERS }) => playersOf(earlier) !== players,
  placer: (writer) => new DrawnSplits(writer, layoutFor(writer.plan.settings)),
  valuesOf: (game) => [unflattened(game)],
  rowOf: (game) => flattened(game as Game),
  contextOf: () => undefined,
  isSkipped: (value) => 'reason' in value,
};

export const games: BuiltInKind<Game | Skipped> = kindWith(GAMES);

async function* parseLogs(
  files: Sources,
  { pending, firstIndexOf, signal }: Work<SourceFile>,
  { players = DEFAULT_PLAYERS, eastOnly = false, encoding, threads, cluster }: ReadGamesOptions,
): AsyncGenerator<Chunk<FlatGame>> {
  const pendingBytes = pending === files ? undefined : sum(Array.from(pending, ({ bytes }) => bytes));
  const parsed = fromPull(() => chunksOf(pending, firstIndexOf)).pipe(
    onWorkers(
      'games/worker.js',
      async (chunk, run) => {
        const task: ReadTask = { items: chunk.map(({ item }) => item), players, eastOnly, encoding };
        return { chunk, ...(await run<ReadResult>('read', task)) };
      },
      threads,
      { cluster, doubts: ({ skipped }: ReadResult) => [...skipped.values()].some(isUnreadable) },
    ),
  );
  let [bytesBefore, last] = [0, undefined as SourceFile | undefined];
  for await (const { chunk, numbers, offsets, fingerprints, formats, skipped } of toPull(parsed, signal)) {
    const entries = chunk.map(({ file: unit, index, item }, i): Entry<FlatGame> => {
      if (last && last !== unit) bytesBefore += last.bytes;
      last = unit;
      const skip = skipped.get(i);
      if (skip) return { unit, index, skipped: skip };
      const row = { source: item.source, players, numbers: numbers.subarray(offsets[i], offsets[i + 1]) };
      return {
        unit,
        index,
        row,
        split: unit.split,
        original: { fingerprint: fingerprints[i], format: formats[i] },
      };
    });
    const bytes = bytesBefore + chunk[chunk.length - 1].reached;
    yield { entries, progress: { bytes, totalBytes: pendingBytes ?? files.bytes } };
  }
}

const gameReader: Reader<FlatGame, undefined, ReadGamesOptions> = async (inputs, options) => {
  const players = playersAsked(options);
  const units = await Sources.find(inputs, options);
  const read = (work: Work<SourceFile>): AsyncIterable<Chunk<FlatGame>> => parseLogs(units, work, options);
  return {
    given: { inputs, files: units.found },
    settings: { east_only: options.eastOnly ?? false, ...aboutGames(players) },
    hasVal: inputs.val.length > 0,
    survey: () => Promise.resolve({ context: undefined, units, read }),
  };
};

/** Each log's game, or why it has none, in the order of the inputs. Repeats are not removed. */
export function readGames(
  inputs: readonly string[],
  options: ReadGamesOptions = {},
): Observable<Game | Skipped> {
  return rowsOf(GAMES, gameReader, inputs, options);
}

/** Short for `writeShards(games, options)`. */
export function writeGames(options: WriteOptions): OperatorFunction<Game | Skipped, Manifest> {
  return writeShards(games, options);
}

/** Converts logs into a shard set. Converting into the same folder again does only what is missing. */
export function convertGames(options: ConvertGamesOptions): Observable<ConvertEvent> {
  return convert(GAMES, gameReader, options);
}
