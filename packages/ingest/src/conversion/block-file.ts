// A file of blocks, each with a head of plain data, a body of bytes and a checksum. The checksum stands in for an
// fsync: what a crash has damaged is found, and done again.
import { closeSync, fstatSync, mkdirSync, openSync, readSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { deserialize, serialize } from 'node:v8';
import { crc32 } from 'node:zlib';
import { atPath } from '@millrace/core/internal';

const PREFIX_BYTES = 12;

export interface Block<Head> {
  readonly head: Head;
  /** In memory of its own. To be called before the next block is asked for. */
  body(): Uint8Array<ArrayBuffer>;
}

/** Node's crc32 gives 0 for no bytes, whatever came before. */
const checksumOf = (head: Uint8Array, body: Uint8Array): number =>
  body.length > 0 ? crc32(body, crc32(head)) : crc32(head);

export function appendBlock(path: string, plain: unknown, body: Uint8Array = new Uint8Array()): void {
  const head = serialize(plain);
  const prefix = Uint32Array.of(head.length, body.length, checksumOf(head, body));
  mkdirSync(dirname(path), { recursive: true });
  const file = openSync(path, 'a');
  try {
    for (const bytes of [prefix, head, body]) writeFileSync(file, bytes);
  } catch (error) {
    throw atPath(error, path);
  } finally {
    closeSync(file);
  }
}

/** Throws if the file is missing, or with `verify` if it is damaged. */
export function* blocksIn<Head>(path: string, { verify = false } = {}): Generator<Block<Head>> {
  const file = openSync(path, 'r');
  try {
    const { size } = fstatSync(file);
    const read = (at: number, length: number): Buffer<ArrayBuffer> => {
      if (at + length > size) throw new RangeError(`${path} is cut short.`);
      const bytes = Buffer.allocUnsafeSlow(length);
      readSync(file, bytes, 0, length, at);
      return bytes;
    };
    for (let at = 0; at < size;) {
      const [headBytes, bodyBytes, checksum] = new Uint32Array(read(at, PREFIX_BYTES).buffer);
      const [head, bodyAt] = [read(at + PREFIX_BYTES, headBytes), at + PREFIX_BYTES + headBytes];
      const body = (): Buffer<ArrayBuffer> => read(bodyAt, bodyBytes);
      if (verify && checksumOf(head, body()) !== checksum) throw new RangeError(`${path} is damaged.`);
      yield { head: deserialize(head) as Head, body };
      at = bodyAt + bodyBytes;
    }
  } finally {
    closeSync(file);
  }
}
