// Lists a zip's members from its central directory. The workers read and inflate them.
import { closeSync, createReadStream, fstatSync, openSync, readSync } from 'node:fs';
import type { Readable } from 'node:stream';
import { crc32 } from 'node:zlib';
import yauzl from 'yauzl';
import { Skip } from '../skip.js';
import { overExpanded } from './expansion.js';
import type { Member } from './items.js';
import { MAX_ITEM_BYTES, tooLarge, wrongSize } from './item.js';

const [STORED, DEFLATED] = [0, 8];

/** yauzl's own reader makes two trips to the I/O threads for every member, which dominates on small logs. */
class DirectReader extends yauzl.RandomAccessReader {
  constructor(
    private readonly file: number,
    private readonly path: string,
  ) {
    super();
  }

  override _readStreamForRange(start: number, end: number): Readable {
    return createReadStream(this.path, { start, end: end - 1 });
  }

  override read(
    buffer: Buffer,
    offset: number,
    length: number,
    position: number,
    done: (error: Error | null, bytesRead?: number) => void,
  ): void {
    try {
      process.nextTick(done, null, readSync(this.file, buffer, offset, length, position));
    } catch (error) {
      process.nextTick(done, error);
    }
  }
}

function problemWith(entry: yauzl.Entry): Skip | undefined {
  if (entry.isEncrypted()) return new Skip('unrelated', 'it is encrypted: unpack the archive first');
  if (entry.compressionMethod !== STORED && entry.compressionMethod !== DEFLATED) {
    return new Skip('unrelated', 'it is packed by a method other than deflate: unpack the archive first');
  }
  return undefined;
}

async function* contentOf(zip: yauzl.ZipFile, entry: yauzl.Entry): AsyncGenerator<Uint8Array> {
  const problem = problemWith(entry);
  if (problem) throw problem;
  let [crc, length] = [0, 0];
  for await (const chunk of (await zip.openReadStreamPromise(entry)) as AsyncIterable<Buffer>) {
    if ((length += chunk.length) > entry.uncompressedSize) throw wrongSize();
    crc = crc32(chunk, crc);
    yield chunk;
  }
  if (crc !== entry.crc32) throw new Skip('corrupt', 'its checksum in the archive is wrong');
}

export async function* members(path: string): AsyncGenerator<Member> {
  const file = openSync(path, 'r');
  try {
    // Names are decoded here because yauzl gives up on the archive at one like "../a". Nothing is extracted.
    const options = { decodeStrings: false, validateEntrySizes: false, autoClose: false };
    const { size } = fstatSync(file);
    const zip = await yauzl.fromRandomAccessReaderPromise(new DirectReader(file, path), size, options);
    // Of all the members that are read, since they may share their packed bytes.
    let unpackedBytes = 0;
    function willRead({ uncompressedSize }: yauzl.Entry): void {
      const excess = overExpanded(size, (unpackedBytes += uncompressedSize));
      if (excess) throw excess;
    }
    for await (const entry of zip.eachEntry()) {
      const name = yauzl.getFileNameLowLevel(
        entry.generalPurposeBitFlag,
        entry.fileNameRaw,
        entry.extraFields,
        false,
      );
      if (name.endsWith('/')) continue;
      const member = {
        headerAt: entry.relativeOffsetOfLocalHeader,
        packedBytes: entry.compressedSize,
        bytes: entry.uncompressedSize,
        deflated: entry.compressionMethod === DEFLATED,
        crc: entry.crc32,
      };
      yield {
        name,
        reached: member.headerAt + member.packedBytes,
        item(source) {
          const problem =
            problemWith(entry) ?? (entry.uncompressedSize > MAX_ITEM_BYTES ? tooLarge() : undefined);
          if (!problem) willRead(entry);
          return problem?.of(source) ?? { source, path, member };
        },
        stream() {
          willRead(entry);
          return contentOf(zip, entry);
        },
      };
    }
  } finally {
    closeSync(file);
  }
}
