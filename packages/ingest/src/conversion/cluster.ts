// A conversion by several ranks. Rank 0 converts as one process would, so the shards come out the same, but shares
// the costly tasks (parsing, tokenising, decoding, embedding) out in rounds. Each rank reads the files of its tasks.
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Ranks } from '@millrace/core';
import { type PackedError, packError, unpackError } from '@millrace/core/internal';

/** Does one kind of task on one rank. */
export interface Worker<Task, Result> {
  run(task: Task): Promise<Result>;
  close?(): Promise<void>;
}

/** How another rank gets a worker: the module's export of this name, called with `setup` and its thread count. */
export interface WorkerSpec {
  readonly module: string;
  readonly name: string;
  readonly setup?: unknown;
}

export interface Spread<Task, Result> {
  /** How many tasks to keep under way, so that the next round is ready when one ends. */
  readonly atOnce: number;
  readonly run: (task: Task) => Promise<Result>;
}

export interface SpreadOptions<Result> {
  /** How many tasks a rank takes at a time. */
  readonly atOnce: number;
  /** Whether the result may be down to the rank's host, such as a file that it cannot see. Rank 0 then redoes it. */
  readonly doubts?: (result: Result) => boolean;
}

type AnyWorker = Worker<unknown, unknown>;
type Outcome = { readonly result: unknown } | { readonly error: PackedError };

/** What a rank is sent: tasks for a round, or the end. A spec comes with its first round. */
export type Order =
  | { readonly job: number; readonly spec?: WorkerSpec; readonly tasks: readonly unknown[] }
  | { readonly ended: unknown };

export interface Report {
  readonly outcomes: readonly Outcome[];
  /** Why the rank was asked to stop, if it was. */
  readonly stop?: PackedError;
}

interface Job {
  readonly id: number;
  readonly local: AnyWorker;
  readonly atOnce: number;
  unsent?: WorkerSpec;
  /** Tasks go to the ranks in turn, from one round to the next. */
  assigned: number;
  readonly waiting: { task: unknown; finish(outcome: Outcome, rank: number): void }[];
}

export function outcomesOf(worker: AnyWorker, tasks: readonly unknown[]): Promise<Outcome[]> {
  return Promise.all(
    tasks.map((task) =>
      worker.run(task).then(
        (result) => ({ result }),
        (error: unknown) => ({ error: packError(error) }),
      ),
    ),
  );
}

/** The other ranks as a pool of workers for rank 0. */
export class Cluster {
  private readonly stop = new AbortController();
  /** Aborts when another rank is asked to stop. */
  readonly signal: AbortSignal = this.stop.signal;
  private readonly jobs: Job[] = [];
  private rounds: Promise<void> | undefined;
  private isClosed = false;

  constructor(private readonly ranks: Ranks) {}

  /** `local` does rank 0's share. The caller closes it. */
  spread<Task, Result>(
    local: Worker<Task, Result>,
    spec: WorkerSpec,
    { atOnce, doubts }: SpreadOptions<Result>,
  ): Spread<Task, Result> {
    const job: Job = { id: this.jobs.length, local, atOnce, unsent: spec, assigned: 0, waiting: [] };
    this.jobs.push(job);
    const run = (task: Task): Promise<Result> =>
      new Promise((resolve, reject) => {
        function finish(outcome: Outcome, rank: number): void {
          if ('error' in outcome) return reject(unpackError(outcome.error));
          const result = outcome.result as Result;
          resolve(rank > 0 && doubts?.(result) ? local.run(task) : result);
        }
        job.waiting.push({ task, finish });
        this.rounds ??= this.work();
      });
    return { atOnce: 2 * atOnce * this.ranks.size, run };
  }

  /** Lets the round that is under way end. Later tasks fail. */
  async close(): Promise<void> {
    this.isClosed = true;
    await this.rounds;
  }

  private async work(): Promise<void> {
    do {
      for (const job of this.jobs) {
        // A stream delivers a task a turn. Waiting for the last keeps rounds full.
        for (let seen = -1; seen < job.waiting.length; await nextTurn().then(nextTurn))
          seen = job.waiting.length;
        if (job.waiting.length > 0) await this.round(job);
      }
    } while (this.jobs.some(({ waiting }) => waiting.length > 0));
    this.rounds = undefined;
  }

  private async round(job: Job): Promise<void> {
    const { ranks } = this;
    const taken = job.waiting.splice(0, job.atOnce * ranks.size);
    const shares = Array.from({ length: ranks.size }, (): Job['waiting'] => []);
    for (const entry of taken) shares[job.assigned++ % ranks.size].push(entry);
    const [own, ...others] = shares.map((share) => share.map(({ task }) => task));
    try {
      if (this.isClosed) throw new Error('The conversion has ended.');
      const orders = [[], ...others].map((tasks): Order => ({ job: job.id, spec: job.unsent, tasks }));
      job.unsent = undefined;
      await ranks.scatter(orders);
      // The others hand in their results while rank 0's own are still in the making.
      const [outcomes, [, ...reports]] = await Promise.all([
        outcomesOf(job.local, own),
        ranks.collect<Report>({ outcomes: [] }),
      ]);
      for (const [rank, report] of [{ outcomes } as Report, ...reports].entries()) {
        if (report.stop) this.stop.abort(unpackError(report.stop));
        report.outcomes.forEach((outcome, i) => shares[rank][i].finish(outcome, rank));
      }
    } catch (error) {
      for (const entry of taken) entry.finish({ error: packError(error) }, 0);
    }
  }
}

/** `worker` as it is without a cluster, and spread over the ranks with one. */
export function spread<Task, Result>(
  cluster: Cluster | undefined,
  worker: Worker<Task, Result>,
  spec: WorkerSpec,
  options: SpreadOptions<Result>,
): Spread<Task, Result> {
  return (
    cluster?.spread(worker, spec, options) ?? { atOnce: options.atOnce, run: (task) => worker.run(task) }
  );
}
