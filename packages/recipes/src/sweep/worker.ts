// A process that runs a sweep's trials, one at a time, as `TrialProcess` sends them.
import { setFlagsFromString } from 'node:v8';
import { packError } from '@millrace/core/internal';
import type { Recipe } from '../recipe.js';
import { runTrial } from './trial.js';
import type { Order, Reply } from './trial-process.js';

const stop = new AbortController();

// A terminal or a scheduler signals the sweep too, which then asks for a save.
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGUSR1', 'SIGUSR2']) process.on(signal, () => {});
// The sweep has ended or was killed. Its next start must find the run free.
process.on('disconnect', () => process.exit());
// V8 counts each batch's arrays against its small heap, and would collect all of it every second.
setFlagsFromString('--heap-growing-percent=200');

async function obey({ loader, trial }: Exclude<Order, 'stop'>): Promise<Reply> {
  try {
    const exported = (await import(loader.module)) as Record<string, (model: string) => Promise<Recipe>>;
    return { outcome: await runTrial(await exported[loader.name](loader.model), trial, stop.signal) };
  } catch (error) {
    return { error: packError(error) };
  }
}

process.on('message', (order: Order) => {
  if (order === 'stop') stop.abort();
  else void obey(order).then((reply) => process.send?.(reply));
});
