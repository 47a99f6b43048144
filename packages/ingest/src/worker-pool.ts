import { availableParallelism } from 'node:os';
import { pacedMap } from '@millrace/core';
import { Piscina } from 'piscina';
import { defer, finalize, type OperatorFunction } from 'rxjs';
import { type Cluster, spread, type Worker } from './conversion/cluster.js';

/** More workers than this wait for the one thread that writes, and each costs memory. */
const MOST_THREADS_BY_DEFAULT = 6;

/** Tasks that wait at each worker, so that it goes on while the main thread writes a shard. */
const BACKLOG = 6;

export type RunTask = <Result>(name: string, task: unknown) => Promise<Result>;

/** Runs the functions that `module` exports, by name, on worker threads. */
export function openPool(module: string, threads: number): Worker<[name: string, task: unknown], unknown> {
  const pool = new Piscina({
    // Workers need compiled code, also when this file is run from its source.
    filename: new URL(`../dist/${module}`, import.meta.url).href,
    minThreads: 0,
    maxThreads: threads,
    concurrentTasksPerWorker: BACKLOG,
    idleTimeout: 60_000,
    resourceLimits: { maxYoungGenerationSizeMb: 8 },
  });
  return { run: ([name, task]) => pool.run(task, { name }), close: () => pool.destroy() };
}

/**
 * Maps values, in order, through `work`, which runs the functions that `module` exports on worker threads, and
 * with a cluster on those of every rank. The threads live as long as the subscription.
 */
export function onWorkers<In, Out>(
  module: string,
  work: (value: In, run: RunTask) => Promise<Out>,
  threads = Math.min(availableParallelism(), MOST_THREADS_BY_DEFAULT),
  sharing: { readonly cluster?: Cluster; doubts?(result: unknown): boolean } = {},
): OperatorFunction<In, Out> {
  return (source) =>
    defer(() => {
      const pool = openPool(module, threads);
      const spec = { module: 'worker-pool.js', name: 'openPool', setup: module };
      const { atOnce, run } = spread(sharing.cluster, pool, spec, { ...sharing, atOnce: BACKLOG * threads });
      return source.pipe(
        pacedMap((value) => work(value, ((...call) => run(call)) as RunTask), atOnce),
        finalize(() => void pool.close?.()),
      );
    });
}
