// Streams a tar archive, gzipped or not, holding one member at a time.
import { open } from 'node:fs/promises';
import { pipeline, type Readable, Transform } from 'node:stream';
import { constants, createGunzip } from 'node:zlib';
import tar from 'tar-stream';
import { Skip } from '../skip.js';
import { overExpanded } from './expansion.js';
import { isGzip } from './gunzip.js';
import { MAX_ITEM_BYTES, tooLarge } from './item.js';
import type { Member } from './items.js';

/** An archive ends in blocks of zeros. Far more of them is the unfilled part of a download. */
const CLOSING_ZEROS = { least: 512, most: 2 ** 20 };

async function contentOf(entry: AsyncIterable<unknown>): Promise<Buffer> {
  const chunks: Buffer[] = [];
  for await (const chunk of entry) chunks.push(chunk as Buffer);
  return Buffer.concat(chunks);
}

export async function* members(path: string): AsyncGenerator<Member> {
  const file = await open(path);
  const extract = tar.extract();
  try {
    const { buffer: magic } = await file.read(Buffer.alloc(2), 0, 2, 0);
    const stored = file.createReadStream({ autoClose: false, highWaterMark: 1 << 18 });
    // A cut-off gzip stream ends quietly, so that every whole member comes through before tar notices.
    const gunzip = isGzip(magic)
      ? [createGunzip({ chunkSize: 1 << 16, finishFlush: constants.Z_SYNC_FLUSH })]
      : [];
    let [length, zeros] = [0, 0];
    const watch = new Transform({
      transform(chunk: Buffer, _, pass): void {
        let last = chunk.length - 1;
        while (last >= 0 && chunk[last] === 0) last--;
        zeros = last < 0 ? zeros + chunk.length : chunk.length - 1 - last;
        length += chunk.length;
        pass(overExpanded(gunzip.at(0)?.bytesWritten ?? length, length), chunk);
      },
    });
    // A failure destroys `extract`, and so reaches the loop below.
    pipeline([stored, ...gunzip, watch, extract as unknown as Readable], () => {});
    for await (const entry of extract) {
      const { name, type, size = 0 } = entry.header;
      let isRead = false;
      let chunks: AsyncIterator<unknown> | undefined;
      if (type === 'file' || type === 'contiguous-file') {
        yield {
          name,
          reached: stored.bytesRead,
          async item(source) {
            isRead = size <= MAX_ITEM_BYTES;
            return isRead ? { source, content: await contentOf(entry) } : tooLarge().of(source);
          },
          stream() {
            const opened = (chunks = entry[Symbol.asyncIterator]());
            // With no `return`, which would end the whole archive when a reader stops early.
            return {
              [Symbol.asyncIterator]: () => ({ next: () => opened.next() }),
            } as AsyncIterable<Uint8Array>;
          },
        };
      }
      if (chunks) while (!(await chunks.next()).done);
      else if (!isRead) entry.resume();
    }
    if (stored.bytesRead > 0 && (zeros < CLOSING_ZEROS.least || zeros > CLOSING_ZEROS.most)) {
      throw new Skip('truncated', 'the archive breaks off between two members');
    }
  } finally {
    extract.destroy();
    await file.close();
  }
}
