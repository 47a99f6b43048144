import { availableParallelism } from 'node:os';
import { pacedMap } from '@millrace/core';
import { Piscina } from 'piscina';
import { defer, finalize, type OperatorFunction } from 'rxjs';

/** More workers than this wait for the one thread that writes, and each costs memory. */
const MOST_THREADS_BY_DEFAULT = 6;

export type RunTask = <Result>(name: string, task: unknown) => Promise<Result>;

/**
 * Maps values, in order, through `work`, which runs the functions that `module` exports on worker threads.
 * The threads live as long as the subscription.
 */
export function onWorkers<In, Out>(
  module: string,
  work: (value: In, run: RunTask) => Promise<Out>,
  threads = Math.min(availableParallelism(), MOST_THREADS_BY_DEFAULT),
): OperatorFunction<In, Out> {
  return (source) =>
    defer(() => {
      const pool = new Piscina({
        // Workers need compiled code, also when this file is run from its source.
        filename: new URL(`../dist/${module}`, import.meta.url).href,
        minThreads: 0,
        maxThreads: threads,
        idleTimeout: 60_000,
        resourceLimits: { maxYoungGenerationSizeMb: 8 },
      });
      const run: RunTask = (name, task) => pool.run(task, { name });
      return source.pipe(
        pacedMap((value) => work(value, run), 3 * threads),
        finalize(() => void pool.destroy()),
      );
    });
}
