import { closeSync, fsyncSync, openSync, writeFileSync } from 'node:fs';
import { atPath } from '@millrace/core/internal';
import { defer, finalize, type MonoTypeOperatorFunction, tap } from 'rxjs';
import type { TrainEvent } from '../job.js';

export type Reporter = MonoTypeOperatorFunction<TrainEvent>;

/** Files that are appended to at once, with no buffer that a kill could lose. */
class Appender {
  private readonly files = new Map<string, number>();

  has(path: string): boolean {
    return this.files.has(path);
  }

  append(path: string, content: string | Uint8Array): void {
    try {
      const file = this.files.get(path) ?? openSync(path, 'a');
      this.files.set(path, file);
      writeFileSync(file, content);
    } catch (error) {
      throw atPath(error, path);
    }
  }

  flush(): void {
    for (const file of this.files.values()) fsyncSync(file);
  }

  close(): void {
    for (const file of this.files.values()) closeSync(file);
  }
}

/** A reporter that appends to files, which are made durable before each checkpoint. */
export function appending(report: (files: Appender) => (event: TrainEvent) => void): Reporter {
  return (events) =>
    defer(() => {
      const files = new Appender();
      return events.pipe(
        tap(report(files)),
        tap(({ type }) => type === 'saving' && files.flush()),
        finalize(() => files.close()),
      );
    });
}
