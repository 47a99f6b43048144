// Streams a tar archive, packed or not, holding one member at a time.
import { createReadStream } from 'node:fs';
import { type FileHandle, open } from 'node:fs/promises';
import { posix } from 'node:path';
import { pipeline, type Writable } from 'node:stream';
import tar from 'tar-stream';
import { Skip } from '../skip.js';
import { overExpanded } from './expansion.js';
import { isGzip } from './gunzip.js';
import { bytesAt, gzipContent, type StoredChunk } from './gzip-file.js';
import { MAX_ITEM_BYTES, tooLarge } from './item.js';
import type { Member } from './items.js';
import { isZstd, zstdContent } from './zstd.js';

/** An archive ends in blocks of zeros. Far more of them is the unfilled part of a download. */
const CLOSING_ZEROS = { least: 512, most: 2 ** 20 };

async function contentOf(entry: AsyncIterable<unknown>): Promise<Buffer> {
  const chunks: Buffer[] = [];
  for await (const chunk of entry) chunks.push(chunk as Buffer);
  return Buffer.concat(chunks);
}

async function* plainContent(file: FileHandle): AsyncGenerator<StoredChunk> {
  for (let reached = 0, bytes; (bytes = await bytesAt(file, reached, 2 ** 18)).length > 0;)
    yield { bytes, reached: (reached += bytes.length) };
}

async function* tarContent(file: FileHandle, path: string): AsyncGenerator<StoredChunk> {
  const start = await bytesAt(file, 0, 4);
  if (isZstd(start)) yield* zstdContent(createReadStream(path));
  else yield* isGzip(start) ? gzipContent(file, path) : plainContent(file);
}

function linkIn({ name, type, linkname }: tar.Header): Skip | undefined {
  if (type !== 'link' && type !== 'symlink') return undefined;
  // A hard link names an earlier member, and a symbolic link any path.
  const target = linkname ?? '';
  const isInside =
    type === 'link' ||
    !(posix.isAbsolute(target) || posix.join(posix.dirname(name), target).startsWith('..'));
  return new Skip(isInside ? 'ignored' : 'damaged', `it is a link to ${target}`);
}

export async function* members(path: string): AsyncGenerator<Member> {
  const file = await open(path);
  const extract = tar.extract();
  let [reached, length, zeros] = [0, 0, 0];
  /** Why the bytes ended early. They end quietly, so that every whole member comes through first. */
  let failure: unknown;
  async function* content(): AsyncGenerator<Buffer> {
    try {
      for await (const chunk of tarContent(file, path)) {
        const { bytes } = chunk;
        let last = bytes.length - 1;
        while (last >= 0 && bytes[last] === 0) last--;
        zeros = last < 0 ? zeros + bytes.length : bytes.length - 1 - last;
        const excess = overExpanded((reached = chunk.reached), (length += bytes.length));
        if (excess) throw excess;
        yield bytes;
      }
    } catch (error) {
      failure = error;
    }
  }
  const explained = (error: unknown): never => {
    throw failure ?? error;
  };
  try {
    // A failure destroys `extract`, and so reaches the loop below.
    pipeline(content, extract as unknown as Writable, () => {});
    for await (const entry of extract) {
      const { name, type, size = 0 } = entry.header;
      let isRead = false;
      let chunks: AsyncIterator<unknown> | undefined;
      const obstacle = linkIn(entry.header);
      if (obstacle || type === 'file' || type === 'contiguous-file') {
        yield {
          name,
          reached,
          obstacle,
          async item(source) {
            isRead = size <= MAX_ITEM_BYTES;
            return isRead
              ? { source, content: await contentOf(entry).catch(explained) }
              : tooLarge().of(source);
          },
          stream() {
            const opened = (chunks = entry[Symbol.asyncIterator]());
            // With no `return`, which would end the whole archive when a reader stops early.
            return {
              [Symbol.asyncIterator]: () => ({ next: () => opened.next().catch(explained) }),
            } as AsyncIterable<Uint8Array>;
          },
        };
      }
      if (chunks) while (!(await chunks.next()).done);
      else if (!isRead) entry.resume();
    }
    if (failure || zeros < CLOSING_ZEROS.least || zeros > CLOSING_ZEROS.most)
      throw new Skip('truncated', 'it breaks off between two files');
  } catch (error) {
    explained(error);
  } finally {
    extract.destroy();
    await file.close();
  }
}
