// From stored bytes to their content, as streams.
import { createReadStream } from 'node:fs';
import { pipeline } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { createGunzip } from 'node:zlib';
import { UserError } from '@millrace/core';
import { atPath, codeOf, decoderFor, isUndecodable, messageOf, notInEncoding } from '@millrace/core/internal';
import { cannotUse, Skip } from '../skip.js';
import { overExpanded } from './expansion.js';
import { isGzip } from './gunzip.js';
import type { StoredChunk } from './gzip-file.js';
import { isZstd, zstdContent } from './zstd.js';

/** The first `length` bytes, or all if there are fewer, and then the whole stream again. */
export async function peek(
  bytes: AsyncIterable<Uint8Array>,
  length: number,
): Promise<{ start: Buffer; whole: AsyncGenerator<Uint8Array, void> }> {
  const chunks = bytes[Symbol.asyncIterator]();
  const taken: Uint8Array[] = [];
  for (let held = 0, next; held < length && !(next = await chunks.next()).done; held += next.value.length)
    taken.push(next.value);
  async function* whole(): AsyncGenerator<Uint8Array, void> {
    try {
      yield* taken;
      yield* { [Symbol.asyncIterator]: () => chunks };
    } finally {
      await chunks.return?.();
    }
  }
  return { start: Buffer.concat(taken).subarray(0, length), whole: whole() };
}

async function* gunzipped(packed: AsyncIterable<Uint8Array>): AsyncGenerator<StoredChunk> {
  const gunzip = createGunzip({ chunkSize: 2 ** 16 });
  // A failure destroys the gunzip stream, and so reaches whoever reads it.
  for await (const bytes of pipeline(packed, gunzip, () => {}) as AsyncIterable<Buffer>)
    yield { bytes, reached: gunzip.bytesWritten };
}

/** The bytes, unpacked if they start as gzip or zstd does. */
export async function* unpacked(
  source: string,
  stored: AsyncIterable<Uint8Array>,
): AsyncGenerator<Uint8Array> {
  const { start, whole } = await peek(stored, 4);
  try {
    if (!isGzip(start) && !isZstd(start)) return yield* whole;
    let length = 0;
    for await (const { bytes, reached } of (isGzip(start) ? gunzipped : zstdContent)(whole)) {
      const excess = overExpanded(reached, (length += bytes.length));
      if (excess) throw excess;
      yield bytes;
    }
  } catch (error) {
    if (error instanceof Skip && !['corrupt', 'truncated'].includes(error.reason))
      throw new UserError(cannotUse(error.of(source)));
    if (!(error instanceof Skip) && !codeOf(error)?.startsWith('Z_')) throw error;
    throw new UserError(`${source} cannot be unpacked: ${messageOf(error)}. Fetch or pack it again.`);
  } finally {
    await whole.return();
  }
}

export interface TextInput {
  /** Its name in messages. */
  readonly source: string;
  /** UTF-8 unless given. */
  readonly encoding?: string;
}

/** Python's csv module writes \r\r\n on Windows. */
export const withNewlines = (text: string): string => text.replace(/\r{1,2}\n|\r/g, '\n');

/** The text without its byte-order mark, and with \n for every line ending. */
export async function* textOf(
  { source, encoding }: TextInput,
  bytes: AsyncIterable<Uint8Array>,
): AsyncGenerator<string> {
  const decoder = decoderFor(encoding);
  const undecodable = (sign = ''): UserError => new UserError(`${source} ${notInEncoding(encoding)}.${sign}`);
  let returns = '';
  try {
    for await (const chunk of bytes) {
      const text = returns + decoder.decode(chunk, { stream: true });
      // UTF-16 with no byte-order mark passes for UTF-8 but for these.
      if (text.includes('\0')) throw undecodable(' It holds a NUL character.');
      returns = /\r*$/.exec(text.slice(-2))?.[0] ?? '';
      yield withNewlines(text.slice(0, text.length - returns.length));
    }
    yield withNewlines(returns + decoder.decode());
  } catch (error) {
    throw isUndecodable(error) ? undecodable() : error;
  }
}

/** The file's first bytes, at most `length` of them. */
export async function startOf(path: string, length: number): Promise<Buffer> {
  return buffer(createReadStream(path, { end: length - 1 })).catch((error: unknown) => {
    throw atPath(error, path);
  });
}
