// TensorFlow.js has one engine to a process, so trials that run side by side each need a process.
import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import { type PackedError, unpackError } from '@millrace/core/internal';
import type { Outcome, Trial } from './trial.js';

/** How another process gets the recipe: the module's export `name`, called with `model`. */
export interface RecipeLoader {
  readonly module: string;
  readonly name: string;
  readonly model: string;
}

export type Order = { readonly loader: RecipeLoader; readonly trial: Trial } | 'stop';
export type Reply = { readonly outcome: Outcome } | { readonly error: PackedError };

/** Starts with its first trial, and again after a trial has killed it. Call `close`. */
export class TrialProcess {
  private child: ChildProcess | undefined;

  /** `memory` is the bytes that its runs may plan with. */
  constructor(
    private readonly loader: RecipeLoader,
    private readonly memory: number,
  ) {}

  /** Aborting `signal` saves the run. */
  async run(trial: Trial, signal: AbortSignal): Promise<Outcome> {
    const child = (this.child ??= fork(new URL('worker.js', import.meta.url), {
      env: { ...process.env, MILLRACE_MPI: 'off', MILLRACE_MEMORY: String(this.memory / 1e9) },
      // The sweep's own output is its table.
      stdio: ['ignore', 2, 2, 'ipc'],
      serialization: 'advanced',
    }));
    // A process that has died shows by its exit.
    const send = (order: Order): boolean => child.send(order, () => {});
    const answered = new AbortController();
    const listening = { signal: answered.signal };
    signal.addEventListener('abort', () => send('stop'), listening);
    send({ loader: this.loader, trial });
    const reply = await Promise.race([
      once(child, 'message', listening).then(([message]) => message as Reply),
      once(child, 'exit', listening).then((): Reply => {
        this.child = undefined;
        const cause = child.signalCode === 'SIGKILL' ? ', as when the memory runs out' : '';
        return {
          outcome: { failure: `Its process ended with ${child.signalCode ?? child.exitCode}${cause}.` },
        };
      }),
    ]).finally(() => answered.abort());
    signal.throwIfAborted();
    if ('error' in reply) throw unpackError(reply.error);
    return reply.outcome;
  }

  async close(): Promise<void> {
    const { child } = this;
    if (!child?.connected) return;
    child.disconnect();
    await once(child, 'exit');
  }
}
