// An item is one input, a file or a member of an archive, in a form that can be sent to a worker.
import { closeSync, fstatSync, openSync, readSync } from 'node:fs';
import { crc32, inflateRawSync } from 'node:zlib';
import { asBuffer, codeOf, messageOf } from '@millrace/core/lean';
import { Skip, type Skipped, type SkipReason } from '../skip.js';
import { gunzip, isGzip } from './gunzip.js';
import { isZstd, ZstdStream } from './zstd.js';

/** The most that one input may hold, packed or unpacked. A long log with a bot's notes has about 2 MB. */
export const MAX_ITEM_BYTES = 32 * 2 ** 20;

export const LOCAL_HEADER_BYTES = 30;

export interface ZipMember {
  readonly headerAt: number;
  readonly packedBytes: number;
  readonly bytes: number;
  readonly deflated: boolean;
  readonly crc: number;
}

export type Item = { readonly source: string } & (
  | { readonly path: string; readonly member?: ZipMember }
  | { readonly content: Uint8Array }
  | { readonly reason: SkipReason; readonly detail: string }
);

export function tooLarge(): Skip {
  return new Skip('too-large', `it unpacks to more than the limit of ${MAX_ITEM_BYTES / 2 ** 20} MB`);
}

export const wrongSize = (): Skip => new Skip('damaged', 'its size is not the one that the archive states');
export const wrongChecksum = (): Skip => new Skip('damaged', 'its checksum in the archive is wrong');

/** What an error from the file system, zlib or an archive reader means for its input. */
export function asSkip(error: unknown): Skip {
  if (error instanceof Skip) return error;
  const message = messageOf(error);
  if (codeOf(error) === 'ERR_BUFFER_TOO_LARGE')
    return message.includes(` ${MAX_ITEM_BYTES} `) ? tooLarge() : wrongSize();
  if (codeOf(error) === 'ENOENT' && message.includes('\ufffd')) {
    return new Skip('unreadable', 'its name is not UTF-8: rename it, for instance with convmv');
  }
  if (error instanceof Error && 'syscall' in error) return new Skip('unreadable', message);
  const endsEarly = /unexpected (end|EOF)|truncated/i.test(message);
  return new Skip(endsEarly ? 'truncated' : 'corrupt', `it cannot be unpacked: ${message}`);
}

/** The same, where the fault lies in the archive around the input. */
export function asMemberSkip(error: unknown): Skip {
  const skip = asSkip(error);
  return skip.reason === 'corrupt' || skip.reason === 'truncated' ? new Skip('damaged', skip.message) : skip;
}

export function readRange(file: number, at: number, length: number): Buffer {
  if (length > MAX_ITEM_BYTES) throw tooLarge();
  const bytes = Buffer.allocUnsafe(length);
  return bytes.subarray(0, readSync(file, bytes, 0, length, at));
}

/** Holds a small file until the next is read, which saves asking for its size. */
const reused = Buffer.allocUnsafeSlow(2 ** 16);

function readWhole(file: number): Buffer {
  const length = readSync(file, reused, 0, reused.length, 0);
  return length < reused.length ? reused.subarray(0, length) : readRange(file, 0, fstatSync(file).size);
}

/** Where the packed bytes of the zip member at `headerAt` begin: after its header, name and extra field. */
export function dataAt(file: number, headerAt: number): number {
  const header = readRange(file, headerAt, LOCAL_HEADER_BYTES);
  return headerAt + LOCAL_HEADER_BYTES + header.readUInt16LE(26) + header.readUInt16LE(28);
}

function readMember(file: number, member: ZipMember): Buffer {
  const { headerAt, packedBytes, deflated, crc } = member;
  const packed = readRange(file, dataAt(file, headerAt), packedBytes);
  const bytes = deflated ? inflateRawSync(packed, { maxOutputLength: member.bytes + 1 }) : packed;
  if (bytes.length !== member.bytes) throw wrongSize();
  if (bytes.length > 0 && crc32(bytes) !== crc) throw wrongChecksum();
  return bytes;
}

function readStored(item: Item): Buffer {
  if ('reason' in item) throw new Skip(item.reason, item.detail);
  if ('content' in item) return asBuffer(item.content);
  const file = openSync(item.path, 'r');
  try {
    return item.member ? readMember(file, item.member) : readWhole(file);
  } catch (error) {
    throw item.member ? asMemberSkip(error) : error;
  } finally {
    closeSync(file);
  }
}

function unzstd(packed: Buffer): Buffer {
  const [stream, chunks] = [new ZstdStream(), [] as Buffer[]];
  try {
    let length = 0;
    for (const chunk of stream.add(packed)) {
      if ((length += chunk.length) > MAX_ITEM_BYTES) throw tooLarge();
      chunks.push(chunk);
    }
    stream.end();
    return Buffer.concat(chunks);
  } finally {
    stream.close();
  }
}

/** The item's bytes, unpacked if need be, and valid until the next call. Throws a `Skip`. */
export function loadItem(item: Item): Buffer {
  try {
    const bytes = readStored(item);
    return isGzip(bytes) ? gunzip(bytes, MAX_ITEM_BYTES) : isZstd(bytes) ? unzstd(bytes) : bytes;
  } catch (error) {
    throw asSkip(error);
  }
}

/** Gives a `Skipped` where `work` throws a `Skip`. */
export async function orSkipped<T>(
  item: Item,
  work: (bytes: Uint8Array) => Promise<T>,
): Promise<T | Skipped> {
  try {
    // A copy, since the next item may be read into the same memory.
    return await work(Buffer.from(loadItem(item)));
  } catch (error) {
    if (error instanceof Skip) return error.of(item.source);
    throw error;
  }
}
