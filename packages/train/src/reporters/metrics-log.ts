// metrics.jsonl: one line per logged step. It has no times, so a resumed run's file equals an unbroken one's.
import { existsSync, readFileSync, truncateSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { parseJson } from '@millrace/core/internal';
import { z } from 'zod';
import type { LogEvent, StartEvent } from '../job.js';
import { METRICS_FILE } from '../run/run-folder.js';
import { appending, type Reporter } from './reporter.js';

const metric = z.number().catch(NaN);
const lineSchema = z
  .object({ step: z.int(), epoch: z.int(), lr: z.number(), val: z.record(z.string(), metric).optional() })
  .catchall(metric);

/** Each whole line that can be read, with the offset of its end. */
function* linesOf(path: string): Generator<[z.output<typeof lineSchema>, number]> {
  const bytes = existsSync(path) ? readFileSync(path) : Buffer.alloc(0);
  for (let start = 0, end; (end = bytes.indexOf('\n', start) + 1) > 0; start = end) {
    const line = lineSchema.safeParse(parseJson(bytes.toString('utf8', start, end))).data;
    if (line) yield [line, end];
  }
}

export function readMetricsLog(run: string): Omit<LogEvent, 'type'>[] {
  return Array.from(linesOf(join(run, METRICS_FILE)), ([{ step, epoch, lr, val, ...train }]) => ({
    step,
    epoch,
    lr,
    train,
    val,
  }));
}

/** The logs that each run is being written to. `fit` has one already, and a second must not repeat its lines. */
const logsOf = new WeakMap<StartEvent, readonly string[]>();

/** Writes `metrics.jsonl` in the run's folder. On resuming, it drops the lines of steps that will be redone. */
export function metricsLog(run: string): Reporter {
  const path = join(run, METRICS_FILE);
  return appending((files) => {
    let isRepeat = false;
    return (event) => {
      if (event.type === 'start') {
        const logs = logsOf.get(event) ?? [];
        logsOf.set(event, [...logs, resolve(path)]);
        if ((isRepeat = logs.includes(resolve(path)))) return;
        let kept = 0;
        for (const [{ step }, end] of linesOf(path)) if (step <= event.loggedThrough) kept = end;
        files.append(path, new Uint8Array());
        truncateSync(path, kept);
      } else if (event.type === 'log' && !isRepeat) {
        const { step, epoch, lr, train, val } = event;
        files.append(path, Buffer.from(`${JSON.stringify({ step, epoch, lr, ...train, val })}\n`));
      }
    };
  });
}
