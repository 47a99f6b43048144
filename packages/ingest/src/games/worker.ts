// What runs on the worker threads.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import type { Players } from '@millrace/core';
import { atPath } from '@millrace/core/lean';
import type { Item } from '../inputs/item.js';
import { Skip, type Skipped } from '../skip.js';
import { readLog } from './read-log.js';
import { isOfOtherPlayers, LOG_FORMATS } from './scorekeeper.js';
import { simulatedLog } from './simulated-log.js';

export interface ReadTask {
  readonly items: readonly Item[];
  readonly players: Players;
  readonly eastOnly: boolean;
  readonly encoding?: string;
}

/** In flat arrays, as copying a small object from thread to thread takes longer than parsing its log. */
export interface ReadResult {
  /** The numbers of each `FlatGame`: those of item i are from offsets[i] up to offsets[i + 1]. */
  readonly numbers: Int32Array;
  readonly offsets: Int32Array;
  readonly fingerprints: BigUint64Array;
  /** Each log's place in LOG_FORMATS. */
  readonly formats: Uint8Array;
  /** By the item's index. */
  readonly skipped: Map<number, Skipped>;
}

export function read({ items, players, eastOnly: keepEastOnly, encoding }: ReadTask): ReadResult {
  let numbers = new Int32Array(2 ** 15);
  let length = 0;
  const lastSouthRound = 2 * players - 1;
  const offsets = new Int32Array(items.length + 1);
  const fingerprints = new BigUint64Array(items.length);
  const formats = new Uint8Array(items.length);
  const skipped = new Map<number, Skipped>();

  function append(values: readonly number[]): void {
    if (length + values.length > numbers.length) {
      const full = numbers;
      (numbers = new Int32Array(2 * full.length)).set(full);
    }
    for (let i = 0; i < values.length; i++) numbers[length++] = values[i];
  }

  function take(item: Item, index: number): Skip | undefined {
    const log = readLog(item, players, encoding);
    if (log instanceof Skip) {
      if (isOfOtherPlayers(log))
        log.message += `, which converts ${players === 3 ? 'without' : 'with'} --players 3`;
      return log;
    }
    const { format, fingerprint, rounds, ending, eastOnly } = log;
    if (ending instanceof Skip) return ending;
    const endsEarly =
      rounds[rounds.length - 1][0] < lastSouthRound && ending.finalScores.every((score) => score >= 0);
    if (!keepEastOnly && (eastOnly ?? endsEarly)) {
      return new Skip('east-only', 'it is an East-only game, which --east-only would keep');
    }
    for (const row of rounds) append(row);
    append(ending.finalScores);
    append(ending.rankByPlayer);
    fingerprints[index] = fingerprint;
    formats[index] = LOG_FORMATS.indexOf(format);
    return undefined;
  }

  items.forEach((item, index) => {
    const skip = take(item, index);
    if (skip) skipped.set(index, skip.of(item.source));
    offsets[index + 1] = length;
  });
  return { numbers: numbers.slice(0, length), offsets, fingerprints, formats, skipped };
}

export interface SampleTask {
  readonly out: string;
  readonly seed: number;
  readonly tiles: boolean;
  readonly players: Players;
  readonly from: number;
  readonly to: number;
}

/** Returns the number of the next game, or a system error's fields, which a thrown error would lose. */
export function sample({ out, seed, tiles, players, from, to }: SampleTask): number | object {
  const name = players === 3 ? 'simulated-3p' : 'simulated';
  for (let index = from; index < to; index++) {
    const path = join(out, `${name}-${seed}-${String(index).padStart(7, '0')}.json.gz`);
    const bytes = gzipSync(simulatedLog(seed, index, tiles, players).log);
    try {
      writeFileSync(path, bytes);
    } catch (error) {
      return { ...(atPath(error, path) as object) };
    }
  }
  return to;
}
