// What each rank does during a conversion: rank 0 leads it, and the others serve its cluster.
import type { Ranks } from '@millrace/core';
import { packError } from '@millrace/core/internal';
import { Cluster, type Order, outcomesOf, type WorkerSpec, type Report, type Worker } from './cluster.js';

type AnyWorker = Worker<unknown, unknown>;
type Opener = (setup: unknown, threads: number) => AnyWorker | Promise<AnyWorker>;

async function open({ module, name, setup }: WorkerSpec, threads: number): Promise<AnyWorker> {
  const exported = (await import(new URL(module, new URL('..', import.meta.url)).href)) as Record<
    string,
    Opener
  >;
  return exported[name](setup, threads);
}

async function serve(ranks: Ranks, threads: number, signal: AbortSignal): Promise<unknown> {
  const workers = new Map<number, AnyWorker>();
  try {
    for (;;) {
      const order = await ranks.scatter<Order>();
      if ('ended' in order) return order.ended;
      if (order.spec) workers.set(order.job, await open(order.spec, threads));
      const outcomes = await outcomesOf(workers.get(order.job) as AnyWorker, order.tasks);
      await ranks.collect<Report>({ outcomes, stop: signal.aborted ? packError(signal.reason) : undefined });
    }
  } finally {
    for (const worker of workers.values()) await worker.close?.();
  }
}

/**
 * Runs `convert` on rank 0, and gives every rank its result. The `cluster` belongs in the conversion's options, and
 * its signal aborts when that of any rank does.
 */
export async function shareConversion<T>(
  ranks: Ranks,
  { threads, signal }: { readonly threads?: number; readonly signal: AbortSignal },
  convert: (options: { cluster?: Cluster; threads?: number }, signal: AbortSignal) => Promise<T>,
): Promise<T> {
  if (ranks.size === 1) return convert({ threads }, signal);
  threads ??= ranks.cores;
  if (ranks.rank > 0) return (await serve(ranks, threads, signal)) as T;
  const cluster = new Cluster(ranks);
  const ended = await convert({ cluster, threads }, AbortSignal.any([signal, cluster.signal])).finally(() =>
    cluster.close(),
  );
  await ranks.scatter(Array.from({ length: ranks.size }, (): Order => ({ ended })));
  return ended;
}
