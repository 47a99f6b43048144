// Values that wait on disk, to be read in another order.
import { randomUUID } from 'node:crypto';
import { closeSync, openSync, readSync, unlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { deserialize, serialize } from 'node:v8';

/** Call `close`. The file has no name, so a kill leaves nothing behind. */
export class Spill<T> {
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

  close(): void {
    closeSync(this.file);
  }
}
