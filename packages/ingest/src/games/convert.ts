// Game logs to shards: list the files, parse them on workers, drop repeats, split by game, write.
import { randomUUID } from 'node:crypto';
import {
  fromPull,
  type Game,
  labelOf,
  type Manifest,
  pullStage,
  randomFor,
  type Split,
  toPull,
} from '@millrace/core';
import { type FlatGame, gamesToArrow, ROUND_WIDTH, roundsIn, SEATS, sum } from '@millrace/core/internal';
import { type Observable, type OperatorFunction } from 'rxjs';
import { Conversion, type Identity } from '../conversion/conversion.js';
import {
  DEFAULT_VAL_SHARE,
  type ConvertEvent,
  type ConvertOptions,
  inputsOf,
} from '../conversion/request.js';
import { type SourceFile, Sources } from '../conversion/sources.js';
import type { RowKind } from '../conversion/part.js';
import { fingerprintOf } from '../fingerprint.js';
import { chunksOf, type Located, type Origin } from '../inputs/items.js';
import { type InputFile, listFiles, type ReadOptions } from '../inputs/list-files.js';
import { isUnreadable, type Skipped } from '../skip.js';
import { onWorkers } from '../worker-pool.js';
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
  readonly identity: Identity;
}

function parseLogs<File extends InputFile>({
  eastOnly = false,
  threads,
  crew,
}: ReadGamesOptions & Pick<ConvertOptions, 'crew'>): OperatorFunction<Located<File>[], Outcome<File>[]> {
  return onWorkers(
    'games/worker.js',
    async (chunk, run) => {
      const task: ReadTask = { items: chunk.map(({ item }) => item), eastOnly };
      const { numbers, offsets, fingerprints, scoreboards, skipped } = await run<ReadResult>('read', task);
      return chunk.map((origin, i) => ({
        origin,
        game: skipped.get(i) ?? {
          source: origin.item.source,
          numbers: numbers.subarray(offsets[i], offsets[i + 1]),
        },
        // Short games recur by chance, so within one format only the fingerprint counts.
        identity: {
          keys: [fingerprints[i], scoreboards[3 * i]],
          twins: [scoreboards[3 * i + 1], scoreboards[3 * i + 2]],
        },
      }));
    },
    threads,
    { crew, doubts: ({ skipped }: ReadResult) => [...skipped.values()].some(isUnreadable) },
  );
}

/** By the fingerprint, so that a game keeps its split when others are added. */
function splitByShare(
  rows: Record<Split, number>,
  fingerprint: bigint,
  seed: number,
  valShare: number,
): Split {
  if (valShare === 0) return 'train';
  // The first two games go one each way, so that no set of two or more lacks a split.
  if (rows.train === 0) return 'train';
  return rows.val === 0 || randomFor(seed, fingerprint.toString(36)).float() < valShare ? 'val' : 'train';
}

/** Converts logs into a shard set. Converting into the same folder again does only what is missing. */
export function convertGames(options: ConvertGamesOptions): Observable<ConvertEvent> {
  const { out, val = [], seed = 0, eastOnly = false, strict = false } = options;
  const valShare = val.length > 0 ? 0 : (options.valShare ?? DEFAULT_VAL_SHARE);
  const inputs = inputsOf(options);
  const settings = { val_share: valShare, seed: valShare > 0 ? seed : 0, east_only: eastOnly };

  async function* convert(
    conversion: Conversion<FlatGame>,
    files: Sources,
    signal: AbortSignal,
  ): AsyncGenerator<ConvertEvent> {
    const { pending, begun } = await conversion.start(files);
    const pendingBytes = pending && sum(pending.map(({ bytes }) => bytes));
    let [items, bytesBefore] = [0, 0];
    let at: Origin<SourceFile> | undefined;
    const outcomes = fromPull(() => chunksOf(pending ?? files, ({ key }) => begun.get(key) ?? 0)).pipe(
      parseLogs(options),
    );
    for await (const chunk of toPull(outcomes, signal)) {
      for (const { origin, game, identity } of chunk) {
        if ('reason' in game) {
          conversion.skip(game, origin);
        } else {
          const given = origin.file.split;
          const split =
            given === 'train' ? splitByShare(conversion.rows, identity.keys[0], seed, valShare) : given;
          conversion.add(game, identity, split, origin);
        }
        if (conversion.isPartFull) await conversion.commit();
        if (at && at.file !== origin.file) bytesBefore += at.file.bytes;
        at = origin;
      }
      items += chunk.length;
      const totalBytes = pendingBytes ?? files.bytes;
      yield { type: 'progress', items, bytes: bytesBefore + (at?.reached ?? 0), totalBytes };
    }
    if (signal.aborted) return;
    yield { type: 'done', manifest: await conversion.publish(), converted: items, reused: conversion.reused };
  }

  return fromPull(async function* (signal) {
    const files = await Sources.find(inputs, options);
    const plan = { out, kind: GAMES, inputs, settings, strict };
    yield* Conversion.run(plan, (conversion) => convert(conversion, files, signal));
  });
}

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
        for (const { game } of chunk) yield 'reason' in game ? game : unflattened(game);
      }
    }),
  );
}

/** Writes a stream of games as a shard set, replacing any that `out` holds, and emits its manifest. */
export function writeGames(options: WriteGamesOptions): OperatorFunction<Game | Skipped, Manifest> {
  const { out, seed = 0, valShare = DEFAULT_VAL_SHARE } = options;
  return (games) =>
    fromPull((signal) => {
      // A stream cannot be compared with an earlier one, so no earlier work may match these settings.
      const settings = { val_share: valShare, seed, stream: randomUUID() };
      const plan = { out, kind: GAMES, inputs: { train: [], val: [], test: [] }, settings, strict: false };
      return Conversion.run(plan, async function* (conversion) {
        await conversion.start([]);
        for await (const game of toPull(games, signal)) {
          if ('reason' in game) {
            conversion.skip(game);
          } else {
            const fingerprint = fingerprintOf(`${game.source} ${game.rounds.join()}`);
            conversion.add(
              flattened(game),
              { keys: [fingerprint] },
              splitByShare(conversion.rows, fingerprint, seed, valShare),
            );
          }
          if (conversion.isPartFull) await conversion.commit();
        }
        if (!signal.aborted) yield await conversion.publish();
      });
    });
}
