// A command as one of the ranks that mpirun or srun started, or as the only one.
import { type Ranks, withRanks } from '@millrace/core';
import { Interrupted, interruptible } from './interrupt.js';
import { keepQuiet } from './terminal.js';

export function asRank<T>(work: (ranks: Ranks, signal: AbortSignal) => Promise<T>): Promise<T> {
  return interruptible((signal) =>
    withRanks((ranks) => {
      if (ranks.rank > 0) keepQuiet();
      return work(ranks, signal);
    }),
  );
}

/** The same on every rank, if any has been asked to stop. */
export async function interruptionOf(ranks: Ranks, signal: AbortSignal): Promise<Interrupted | undefined> {
  const first = (await ranks.all(signal.aborted && (signal.reason as Interrupted).signal)).find(Boolean);
  return first ? new Interrupted(first) : undefined;
}
