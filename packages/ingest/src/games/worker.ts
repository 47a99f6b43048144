// What runs on the worker threads.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { atPath } from '@millrace/core/internal';
import type { Item } from '../inputs/item.js';
import type { Skipped } from '../skip.js';
import { readGame, type ReadGame } from './read-log.js';
import { simulatedLog } from './simulated-log.js';

export interface ReadTask {
  readonly items: readonly Item[];
  readonly eastOnly: boolean;
}

export function read({ items, eastOnly }: ReadTask): (ReadGame | Skipped)[] {
  return items.map((item) => readGame(item, eastOnly));
}

export interface SampleTask {
  readonly out: string;
  readonly seed: number;
  readonly tiles: boolean;
  readonly from: number;
  readonly to: number;
}

/** Returns the number of the next game, or a system error's fields, which a thrown error would lose. */
export function sample({ out, seed, tiles, from, to }: SampleTask): number | object {
  for (let index = from; index < to; index++) {
    const path = join(out, `simulated-${seed}-${String(index).padStart(7, '0')}.json.gz`);
    const bytes = gzipSync(simulatedLog(seed, index, tiles).log);
    try {
      writeFileSync(path, bytes);
    } catch (error) {
      return { ...(atPath(error, path) as object) };
    }
  }
  return to;
}
