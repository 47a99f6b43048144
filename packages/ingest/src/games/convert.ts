// Game logs to shards: list the files, parse them on workers, drop repeats, split by game, write.
import { randomUUID } from 'node:crypto';
import { fromPull, type Game, labelOf, type Manifest, pullStage, toPull } from '@millrace/core';
import { type FlatGame, gamesToArrow, ROUND_WIDTH, roundsIn, SEATS, sum } from '@millrace/core/internal';
import { type Observable, type OperatorFunction } from 'rxjs';
import { Conversion } from '../conversion/conversion.js';
import {
  DEFAULT_VAL_SHARE,
  type ConvertEvent,
  type ConvertOptions,
  inputsOf,
} from '../conversion/request.js';
import { type SourceFile, Sources } from '../conversion/sources.js';
import type { RowKind } from '../conversion/part.js';
import type { Original } from '../conversion/seen-rows.js';
import { chunksOf, type Located, type Origin, refusalOf } from '../inputs/items.js';
import { type InputFile, listFiles, type ReadOptions } from '../inputs/list-files.js';
import { isUnreadable, type Skipped } from '../skip.js';
import { onWorkers } from '../worker-pool.js';
import { LOG_FORMATS } from './scorekeeper.js';
import type { ReadResult, ReadTask } from './worker.js';

export interface ReadGamesOptions extends ReadOptions {
  /** Keep East-only games, whose last round looks like the middle of a full game. */
  readonly eastOnly?: boolean;
  readonly threads?: number;
}

export interface WriteGamesOptions {
  readonly out: string;
  /** The share of games that is set aside for validation, by `seed`. */
  readonly valShare?: number;
  readonly seed?: number;
  /** Lets the set in `out` be replaced though it has none of these games. */
  readonly replace?: boolean;
}

export interface ConvertGamesOptions extends ConvertOptions, ReadGamesOptions {}

const GAMES: RowKind<FlatGame> = {
  name: 'games',
  toArrow: gamesToArrow,
  samplesIn: roundsIn,
  contentOf: (game) => game.numbers,
};

function flattened({ source, rounds, finalScores, rankByPlayer }: Game): FlatGame {
  labelOf(rankByPlayer);
  const numbers = [...rounds.flat(), ...finalScores, ...rankByPlayer];
  const isWhole =
    rounds.length > 0 && rounds.every((row) => row.length === ROUND_WIDTH) && finalScores.length === SEATS;
  if (!isWhole || !numbers.every(Number.isInteger)) {
    throw new RangeError(`${source}: a game needs rounds of seven whole numbers, and four final scores.`);
  }
  return { source, numbers: Int32Array.from(numbers) };
}

function unflattened(game: FlatGame): Game {
  const rest = [...game.numbers];
  const rounds = Array.from({ length: roundsIn(game) }, () => rest.splice(0, ROUND_WIDTH));
  return { source: game.source, rounds, finalScores: rest.splice(0, SEATS), rankByPlayer: rest };
}

interface Outcome<File extends InputFile> {
  readonly origin: Origin<File>;
  readonly game: FlatGame | Skipped;
  readonly original: Original;
}

function parseLogs<File extends InputFile>({
  eastOnly = false,
  encoding,
  threads,
  crew,
}: ReadGamesOptions & Pick<ConvertOptions, 'crew'>): OperatorFunction<Located<File>[], Outcome<File>[]> {
  return onWorkers(
    'games/worker.js',
    async (chunk, run) => {
      const task: ReadTask = { items: chunk.map(({ item }) => item), eastOnly, encoding };
      const { numbers, offsets, fingerprints, formats, skipped } = await run<ReadResult>('read', task);
      return chunk.map((origin, i) => ({
        origin,
        game: skipped.get(i) ?? {
          source: origin.item.source,
          numbers: numbers.subarray(offsets[i], offsets[i + 1]),
        },
        original: { fingerprint: fingerprints[i], format: formats[i] },
      }));
    },
    threads,
    { crew, doubts: ({ skipped }: ReadResult) => [...skipped.values()].some(isUnreadable) },
  );
}

/** Converts logs into a shard set. Converting into the same folder again does only what is missing. */
export function convertGames(options: ConvertGamesOptions): Observable<ConvertEvent> {
  const { out, val = [], seed = 0, eastOnly = false, strict, acceptDamaged, replace } = options;
  const valShare = val.length > 0 ? 0 : (options.valShare ?? DEFAULT_VAL_SHARE);
  const inputs = inputsOf(options);
  const settings = { val_share: valShare, seed: valShare > 0 ? seed : 0, east_only: eastOnly };

  async function* convert(
    conversion: Conversion<FlatGame>,
    files: Sources,
    signal: AbortSignal,
  ): AsyncGenerator<ConvertEvent, ConvertEvent | undefined> {
    const { pending, begun } = await conversion.start(files);
    const pendingBytes = pending && sum(pending.map(({ bytes }) => bytes));
    let [items, bytesBefore] = [0, 0];
    let at: Origin<SourceFile> | undefined;
    const outcomes = fromPull(() => chunksOf(pending ?? files, ({ key }) => begun.get(key) ?? 0)).pipe(
      parseLogs(options),
    );
    for await (const chunk of toPull(outcomes, signal)) {
      for (const { origin, game, original } of chunk) {
        if ('reason' in game) conversion.skip(game, origin);
        else conversion.add(game, original, origin);
        if (conversion.isPartFull) await conversion.commit();
        if (at && at.file !== origin.file) bytesBefore += at.file.bytes;
        at = origin;
      }
      items += chunk.length;
      const totalBytes = pendingBytes ?? files.bytes;
      yield { type: 'progress', items, bytes: bytesBefore + (at?.reached ?? 0), totalBytes };
    }
    if (signal.aborted) return undefined;
    return {
      type: 'done',
      manifest: await conversion.publish(),
      converted: items,
      reused: conversion.reused,
    };
  }

  return fromPull(async function* (signal) {
    const files = await Sources.find(inputs, options);
    const plan = {
      out,
      kind: GAMES,
      given: { inputs, files: files.found },
      settings,
      strict,
      acceptDamaged,
      replace,
    };
    yield* Conversion.run(plan, (conversion) => convert(conversion, files, signal));
  });
}

/** Of the games that `readGames` has emitted, so that `writeGames` tells copies as `convertGames` does. */
const originals = new WeakMap<Game, Original>();
/** Any other game is known by its numbers alone. */
const NO_LOG: Original = { fingerprint: 0n, format: LOG_FORMATS.length };

/** Each log's game, or why it has none, in the order of the inputs. Repeats are not removed. */
export function readGames(
  inputs: readonly string[],
  options: ReadGamesOptions = {},
): Observable<Game | Skipped> {
  return fromPull(async function* () {
    yield* chunksOf(await listFiles(inputs, options));
  }).pipe(
    parseLogs(options),
    pullStage(async function* (chunks) {
      for await (const chunk of chunks) {
        for (const { game, original } of chunk) {
          if ('reason' in game) {
            if (game.reason === 'damaged' && !options.acceptDamaged) throw refusalOf(game);
            yield game;
          } else {
            const whole = unflattened(game);
            originals.set(whole, original);
            yield whole;
          }
        }
      }
    }),
  );
}

/**
 * Writes a stream of games as a shard set, without copies and split as by `convertGames`, and emits its manifest. It
 * replaces a set in `out` that has games in common with the stream.
 */
export function writeGames(options: WriteGamesOptions): OperatorFunction<Game | Skipped, Manifest> {
  const { out, seed = 0, valShare = DEFAULT_VAL_SHARE, replace } = options;
  return (games) =>
    fromPull((signal) => {
      // A stream cannot be compared with an earlier one, so no earlier work may match these settings.
      const settings = { val_share: valShare, seed, stream: randomUUID() };
      // Whether to accept damage was up to the reader.
      const plan = { out, kind: GAMES, settings, replace, acceptDamaged: true };
      // eslint-disable-next-line require-yield
      return Conversion.run<FlatGame, Manifest>(plan, async function* (conversion) {
        await conversion.start([]);
        for await (const game of toPull(games, signal)) {
          if ('reason' in game) conversion.skip(game);
          else conversion.add(flattened(game), originals.get(game) ?? NO_LOG);
          if (conversion.isPartFull) await conversion.commit();
        }
        return signal.aborted ? undefined : conversion.publish();
      });
    });
}
