import { closeSync, fsyncSync, openSync, writeFileSync } from 'node:fs';
import { atPath } from '@millrace/core/internal';
import { defer, finalize, type MonoTypeOperatorFunction, tap } from 'rxjs';
import type { TrainEvent } from '../job.js';

export type Reporter = MonoTypeOperatorFunction<TrainEvent>;

/** Steps that take a millisecond are written several at a time, which costs a fraction of writing each. */
const GATHER_MS = 50;

/** Files that are appended to. */
class Appender {
  private readonly files = new Map<string, { descriptor: number; pieces: Uint8Array[] }>();

  append(path: string, content: Uint8Array): void {
    const file = this.files.get(path) ?? { descriptor: at(path, () => openSync(path, 'a')), pieces: [] };
    this.files.set(path, file);
    file.pieces.push(content);
  }

  write(durably: boolean): void {
    for (const [path, { descriptor, pieces }] of this.files) {
      at(path, () => {
        writeFileSync(descriptor, Buffer.concat(pieces.splice(0)));
        if (durably) fsyncSync(descriptor);
      });
    }
  }

  close(): void {
    for (const { descriptor } of this.files.values()) closeSync(descriptor);
  }
}

function at<T>(path: string, action: () => T): T {
  try {
    return action();
  } catch (error) {
    throw atPath(error, path);
  }
}

/** A reporter that appends to files, which are made durable before each checkpoint. It is not told of steps. */
export function appending(reporterTo: (files: Appender) => (event: TrainEvent) => void): Reporter {
  return (events) =>
    defer(() => {
      const files = new Appender();
      const report = reporterTo(files);
      const waiting: TrainEvent[] = [];
      let writtenAt = 0;
      function write(durably = false): void {
        for (const event of waiting.splice(0)) report(event);
        files.write(durably);
      }
      function next(event: TrainEvent): void {
        if (event.type === 'step') return;
        waiting.push(event);
        if (event.type === 'log' && !event.val && performance.now() - writtenAt < GATHER_MS) return;
        write(event.type === 'saving');
        writtenAt = performance.now();
      }
      return events.pipe(
        tap({ next, error: () => write(), complete: write, unsubscribe: write }),
        finalize(() => files.close()),
      );
    });
}
