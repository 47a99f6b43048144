// A command as one of the ranks that mpirun or srun started, or as the only one.
import { type Ranks, withRanks } from '@millrace/core';
import { interruptible } from './interrupt.js';
import { keepQuiet } from './terminal.js';

export function asRank<T>(work: (ranks: Ranks, signal: AbortSignal) => Promise<T>): Promise<T> {
  return interruptible((signal) =>
    withRanks((ranks) => {
      if (ranks.rank > 0) keepQuiet();
      return work(ranks, signal);
    }),
  );
}
