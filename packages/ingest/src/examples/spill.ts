// Values that wait on disk, so that a conversion can see all its rows before it places any.
import { randomUUID } from 'node:crypto';
import { closeSync, openSync, readSync, statfsSync, unlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { deserialize, serialize } from 'node:v8';

/** Of the disk that holds the folder. */
export function freeBytes(folder: string): number {
  const { bavail, bsize, blocks } = statfsSync(folder);
  // Some network file systems report nothing.
  return blocks > 0 ? bavail * bsize : Infinity;
}

/** Call `close`. The file has no name, so a kill leaves nothing behind. */
export class Spill<T> implements Iterable<T> {
  private readonly file: number;
  private readonly offsets = [0];

  /** `folder` is the output's, since the system's temporary folder is often small or held in memory. */
  constructor(folder: string) {
    const path = join(folder, `.spill-${randomUUID()}`);
    this.file = openSync(path, 'wx+');
    unlinkSync(path);
  }

  push(value: T): void {
    const bytes = serialize(value);
    writeFileSync(this.file, bytes);
    this.offsets.push(this.offsets[this.offsets.length - 1] + bytes.length);
  }

  at(index: number): T {
    const bytes = Buffer.allocUnsafe(this.offsets[index + 1] - this.offsets[index]);
    readSync(this.file, bytes, 0, bytes.length, this.offsets[index]);
    return deserialize(bytes) as T;
  }

  *[Symbol.iterator](): Generator<T> {
    for (let index = 0; index < this.offsets.length - 1; index++) yield this.at(index);
  }

  close(): void {
    closeSync(this.file);
  }
}
