// The content of a gzipped archive. Node's own gunzip drops its last output at a wrong checksum or at stray bytes after
// the end, which loses sound members. Here every byte that can be inflated comes out before the damage is reported.
import { createReadStream } from 'node:fs';
import type { FileHandle } from 'node:fs/promises';
import { crc32, createInflateRaw } from 'node:zlib';
import { Skip } from '../skip.js';
import { isGzip } from './gunzip.js';

const FLAGS = { checksum: 2, extra: 4, name: 8, comment: 16 };
const [FIXED_HEADER_BYTES, LONGEST_HEADER_BYTES, TRAILER_BYTES] = [10, 2 ** 17, 8];

export interface StoredChunk {
  readonly bytes: Buffer;
  /** How many of the file's bytes are behind us. */
  readonly reached: number;
}

export async function bytesAt(file: FileHandle, at: number, length: number): Promise<Buffer> {
  const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(length), 0, length, at);
  return buffer.subarray(0, bytesRead);
}

const cutShort = (): Skip => new Skip('truncated', 'it is cut short');

function headerLength(header: Buffer): number {
  if (header.length < FIXED_HEADER_BYTES + 2) throw cutShort();
  const flags = header[3];
  let length = FIXED_HEADER_BYTES + (flags & FLAGS.extra ? 2 + header.readUInt16LE(FIXED_HEADER_BYTES) : 0);
  for (const text of [FLAGS.name, FLAGS.comment]) {
    if (flags & text && (length = header.indexOf(0, length) + 1) === 0) throw cutShort();
  }
  return length + (flags & FLAGS.checksum ? 2 : 0);
}

/** Returns where the deflated bytes end. */
async function* inflated(path: string, start: number): AsyncGenerator<StoredChunk, number> {
  const stored = createReadStream(path, { start, highWaterMark: 2 ** 18 });
  const inflate = createInflateRaw({ chunkSize: 2 ** 16 });
  stored.on('error', (error) => inflate.destroy(error)).pipe(inflate);
  const reached = (): number => start + inflate.bytesWritten;
  try {
    for await (const bytes of inflate as AsyncIterable<Buffer>) yield { bytes, reached: reached() };
    return reached();
  } catch (error) {
    // Iterating stops at the error, though what came before it may still be buffered.
    for (let bytes; (bytes = inflate.read() as Buffer | null);) yield { bytes, reached: reached() };
    throw error;
  } finally {
    stored.destroy();
  }
}

/** Each of the file's gzip members in turn. Bytes after the last are passed over, as gzip itself does. */
export async function* gzipContent(file: FileHandle, path: string): AsyncGenerator<StoredChunk> {
  for (let at = 0, header; isGzip((header = await bytesAt(file, at, LONGEST_HEADER_BYTES)));) {
    const chunks = inflated(path, at + headerLength(header));
    let crc = 0;
    try {
      let next;
      while (!(next = await chunks.next()).done) {
        crc = crc32(next.value.bytes, crc);
        yield next.value;
      }
      at = next.value + TRAILER_BYTES;
    } finally {
      await chunks.return(at);
    }
    const trailer = await bytesAt(file, at - TRAILER_BYTES, TRAILER_BYTES);
    if (trailer.length < TRAILER_BYTES) throw cutShort();
    if (trailer.readUInt32LE() !== crc)
      throw new Skip('corrupt', 'its checksum is wrong, so any file in it may have changed');
  }
}
