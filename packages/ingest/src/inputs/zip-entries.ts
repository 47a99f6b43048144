// What a zip holds: by its central directory, or by its members' own headers where the directory at its end is lost.
import { readSync } from 'node:fs';
import yauzl from 'yauzl';
import { Skip } from '../skip.js';
import { dataAt, LOCAL_HEADER_BYTES, readRange } from './item.js';

export type ZipEntry = Pick<
  yauzl.Entry,
  | 'fileName'
  | 'generalPurposeBitFlag'
  | 'compressionMethod'
  | 'crc32'
  | 'compressedSize'
  | 'uncompressedSize'
  | 'relativeOffsetOfLocalHeader'
> &
  Partial<Pick<yauzl.Entry, 'externalFileAttributes'>>;

const [LOCAL_HEADER, DESCRIPTOR] = ['PK\x03\x04', 'PK\x07\x08'];
const DESCRIPTOR_BYTES = 16;
const HAS_DESCRIPTOR = 8;
const SEARCH_BYTES = 2 ** 16;

/** yauzl's own reader makes two trips to the I/O threads for every member, which dominates on small logs. */
class DirectReader extends yauzl.RandomAccessReader {
  constructor(private readonly file: number) {
    super();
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

/** A zip that was written as a stream has each member's checksum and sizes after its bytes. */
function sizesAfter(file: number, start: number): Buffer | undefined {
  for (let from = start, block; (block = readRange(file, from, SEARCH_BYTES)).length >= DESCRIPTOR_BYTES;) {
    const last = block.length - DESCRIPTOR_BYTES;
    for (let at = -1; (at = block.indexOf(DESCRIPTOR, at + 1)) >= 0 && at <= last;)
      if (block.readUInt32LE(at + 8) === from + at - start) return block.subarray(at + 4);
    from += last + 1;
  }
  return undefined;
}

function* localEntries(file: number, size: number): Generator<ZipEntry> {
  for (let at = 0; ;) {
    const header = readRange(file, at, LOCAL_HEADER_BYTES);
    if (header.length < LOCAL_HEADER_BYTES || header.toString('latin1', 0, 4) !== LOCAL_HEADER) return;
    const [flags, start] = [header.readUInt16LE(6), dataAt(file, at)];
    const sizes = flags & HAS_DESCRIPTOR ? sizesAfter(file, start) : header.subarray(14);
    if (!sizes || start + sizes.readUInt32LE(4) > size) return;
    const name = readRange(file, at + LOCAL_HEADER_BYTES, header.readUInt16LE(26));
    yield {
      fileName: yauzl.getFileNameLowLevel(flags, name, [], false),
      generalPurposeBitFlag: flags,
      compressionMethod: header.readUInt16LE(8),
      crc32: sizes.readUInt32LE(0),
      compressedSize: sizes.readUInt32LE(4),
      uncompressedSize: sizes.readUInt32LE(8),
      relativeOffsetOfLocalHeader: at,
    };
    at = start + sizes.readUInt32LE(4) + (flags & HAS_DESCRIPTOR ? DESCRIPTOR_BYTES : 0);
  }
}

export async function* entriesOf(file: number, size: number): AsyncGenerator<ZipEntry> {
  // Names are decoded here because yauzl gives up on the archive at one like "../a". Nothing is extracted.
  const options = { decodeStrings: false, validateEntrySizes: false, autoClose: false };
  let zip: yauzl.ZipFile;
  try {
    zip = await yauzl.fromRandomAccessReaderPromise(new DirectReader(file), size, options);
  } catch {
    yield* localEntries(file, size);
    throw new Skip('truncated', 'it is cut short, or is not a whole zip file');
  }
  for await (const entry of zip.eachEntry()) {
    entry.fileName = yauzl.getFileNameLowLevel(
      entry.generalPurposeBitFlag,
      entry.fileNameRaw,
      entry.extraFields,
      false,
    );
    yield entry;
  }
}
