// Vectors of one width that wait on disk, to be read in another order.
import { randomUUID } from 'node:crypto';
import { closeSync, openSync, readSync, unlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

/** Call `close`. The file has no name, so a kill leaves nothing behind. */
export class Spill {
  private readonly file: number;

  /** `folder` is the output's, since the system's temporary folder is often small or held in memory. */
  constructor(
    folder: string,
    private readonly width: number,
  ) {
    const path = join(folder, `.spill-${randomUUID()}`);
    this.file = openSync(path, 'wx+');
    unlinkSync(path);
  }

  push(vectors: Float32Array): void {
    writeFileSync(this.file, vectors);
  }

  at(row: number): Float32Array {
    const vector = new Float32Array(this.width);
    readSync(this.file, vector, 0, vector.byteLength, row * vector.byteLength);
    return vector;
  }

  close(): void {
    closeSync(this.file);
  }
}
