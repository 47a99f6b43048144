import { constants } from 'node:os';

/** Schedulers warn with the last two. mpirun passes them on and waits, whereas it soon follows the others with SIGKILL. */
const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGUSR1', 'SIGUSR2'] as const;

export class Interrupted extends Error {
  override readonly name = 'Interrupted';
  readonly exitCode: number;

  constructor(readonly signal: NodeJS.Signals) {
    super(`Interrupted by ${signal}`);
    this.exitCode = 128 + constants.signals[signal];
  }
}

/**
 * Runs `work` with a signal that aborts, with an `Interrupted`, when the process is asked to stop. Repeats
 * change nothing: a terminal, npm and Nx may each pass on the same Ctrl-C.
 */
export async function interruptible<T>(work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const controller = new AbortController();
  const onSignal = (signal: NodeJS.Signals): void => controller.abort(new Interrupted(signal));
  for (const signal of SIGNALS) process.on(signal, onSignal);
  try {
    return await work(controller.signal);
  } finally {
    // Once interrupted the handlers stay, so that a late repeat cannot change the exit status.
    if (!controller.signal.aborted) for (const signal of SIGNALS) process.off(signal, onSignal);
  }
}
