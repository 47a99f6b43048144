// Decoding Parquet is nearly all the cost of hashing text, so a large split is decoded on several threads.
import { availableParallelism } from 'node:os';
import { DecodingThread, TOKEN_COLUMN } from '@millrace/core/internal';
import type { RecordBatch } from 'apache-arrow';
import type { Group } from '../rows/window-loader.js';

const MOST_THREADS = 4;
/** Fewer row groups do not pay for a thread's start. */
const GROUPS_PER_THREAD = 64;

/** Each row group's tokens, in order. */
export async function* readTokens(groups: readonly Group<RecordBatch>[]): AsyncGenerator<Int32Array> {
  const count = Math.min(MOST_THREADS, availableParallelism(), Math.floor(groups.length / GROUPS_PER_THREAD));
  const threads = count > 1 ? Array.from({ length: count }, () => new DecodingThread()) : [undefined];
  function start(index: number): Promise<RecordBatch> | undefined {
    const reading = groups.at(index)?.read([TOKEN_COLUMN], threads[index % threads.length]);
    // A fault is thrown when its group's turn comes.
    reading?.catch(() => {});
    return reading;
  }
  const pending = threads.map((_, index) => start(index));
  try {
    for (let index = 0; index < groups.length; index++) {
      const batch = await pending.shift();
      pending.push(start(index + threads.length));
      yield batch?.getChild(TOKEN_COLUMN)?.toArray() as Int32Array;
    }
  } finally {
    for (const thread of threads) thread?.close();
  }
}
