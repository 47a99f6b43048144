// A zip's members. As items they are only located here, and the workers read and inflate them.
import { closeSync, constants, createReadStream, fstatSync, openSync } from 'node:fs';
import { pipeline } from 'node:stream';
import { crc32, createInflateRaw } from 'node:zlib';
import { Skip } from '../skip.js';
import { overExpanded } from './expansion.js';
import { asMemberSkip, dataAt, MAX_ITEM_BYTES, tooLarge, wrongChecksum, wrongSize } from './item.js';
import type { Member } from './items.js';
import { entriesOf, type ZipEntry } from './zip-entries.js';

const [STORED, DEFLATED] = [0, 8];
const IS_ENCRYPTED = 1;

function obstacleIn(entry: ZipEntry): Skip | undefined {
  if (entry.generalPurposeBitFlag & IS_ENCRYPTED) return new Skip('damaged', 'it is encrypted');
  // The high half holds a Unix mode.
  if ((((entry.externalFileAttributes ?? 0) >>> 16) & constants.S_IFMT) === constants.S_IFLNK)
    return new Skip('damaged', 'it is a link');
  if (entry.compressionMethod !== STORED && entry.compressionMethod !== DEFLATED)
    return new Skip('damaged', 'it is packed by a method other than deflate');
  return undefined;
}

async function* contentOf(path: string, file: number, entry: ZipEntry): AsyncGenerator<Uint8Array> {
  const obstacle = obstacleIn(entry);
  if (obstacle) throw obstacle;
  let [crc, length] = [0, 0];
  try {
    if (entry.compressedSize > 0) {
      const start = dataAt(file, entry.relativeOffsetOfLocalHeader);
      const packed = createReadStream(path, { start, end: start + entry.compressedSize - 1 });
      const content =
        entry.compressionMethod === DEFLATED ? pipeline(packed, createInflateRaw(), () => {}) : packed;
      for await (const chunk of content as AsyncIterable<Buffer>) {
        if ((length += chunk.length) > entry.uncompressedSize) throw wrongSize();
        crc = crc32(chunk, crc);
        yield chunk;
      }
    }
    if (crc !== entry.crc32) throw wrongChecksum();
  } catch (error) {
    throw asMemberSkip(error);
  }
}

export async function* members(path: string): AsyncGenerator<Member> {
  const file = openSync(path, 'r');
  try {
    const { size } = fstatSync(file);
    // Of all the members that are read, since they may share their packed bytes.
    let unpackedBytes = 0;
    function willRead({ uncompressedSize }: ZipEntry): void {
      const excess = overExpanded(size, (unpackedBytes += uncompressedSize));
      if (excess) throw excess;
    }
    for await (const entry of entriesOf(file, size)) {
      if (entry.fileName.endsWith('/')) continue;
      const member = {
        headerAt: entry.relativeOffsetOfLocalHeader,
        packedBytes: entry.compressedSize,
        bytes: entry.uncompressedSize,
        deflated: entry.compressionMethod === DEFLATED,
        crc: entry.crc32,
      };
      yield {
        name: entry.fileName,
        reached: member.headerAt + member.packedBytes,
        obstacle: obstacleIn(entry),
        item(source) {
          if (entry.uncompressedSize > MAX_ITEM_BYTES) return tooLarge().of(source);
          willRead(entry);
          return { source, path, member };
        },
        stream() {
          willRead(entry);
          return contentOf(path, file, entry);
        },
      };
    }
  } finally {
    closeSync(file);
  }
}
