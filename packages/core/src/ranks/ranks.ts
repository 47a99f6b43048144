// The processes of one job. Every rank makes the same calls in the same order.
import { availableParallelism } from 'node:os';

/** Which of how many equal parts. */
export interface Share {
  /** From 0. Rank 0 writes and reports. */
  readonly rank: number;
  readonly size: number;
}

/** Each call waits for all ranks, and rejects with the error of any rank that has failed instead. */
export interface Ranks extends Share {
  /** The rank among those of its host. */
  readonly localRank: number;
  /** This rank's part of its host's cores. */
  readonly cores: number;
  /** Every rank's value, in order of rank. Values are copied as by `structuredClone`. */
  all<T>(value: T): Promise<T[]>;
  /** The same, for rank 0 alone. The others get an empty list. */
  collect<T>(value: T): Promise<T[]>;
  /** Rank 0 gives a value for each rank, and each gets its own. */
  scatter<T>(values?: readonly T[]): Promise<T>;
  /** Replaces the values with their sums over the ranks. */
  sum(values: Float32Array): Promise<void>;
  /** Replaces the values with rank 0's. */
  broadcast(values: Float32Array): Promise<void>;
}

export const ALONE: Ranks = {
  rank: 0,
  size: 1,
  localRank: 0,
  cores: availableParallelism(),
  all: (value) => Promise.resolve([value]),
  collect: (value) => Promise.resolve([value]),
  scatter: (values = []) => Promise.resolve(values[0]),
  sum: () => Promise.resolve(),
  broadcast: () => Promise.resolve(),
};

/** A rank's stretch of `count` things. The stretches differ in length by one at most. */
export function stretchOf(count: number, { rank, size }: Share): [from: number, to: number] {
  return [Math.floor((count * rank) / size), Math.floor((count * (rank + 1)) / size)];
}
