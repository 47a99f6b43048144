// safetensors: the length of a JSON header as 8 bytes, the header, and then each tensor's bytes.
import { crc32 } from 'node:zlib';
import { asBuffer, parseJson } from '@millrace/core/internal';
import { z } from 'zod';
import { type Metadata, type NamedArray, sizeOf, type Weights } from '../weights.js';
import { ELEMENT_TYPES } from './element-types.js';
import { encodedPieces, ENCODINGS } from './encodings.js';
import type { StoredFile } from './stored-file.js';

/** As in the format's own library. */
const MAX_HEADER_BYTES = 100e6;

const count = z.int().nonnegative();
const headerSchema = z
  .object({ __metadata__: z.record(z.string(), z.string()).nullish() })
  .catchall(z.object({ dtype: z.string(), shape: z.array(count), data_offsets: z.tuple([count, count]) }));

/** The format has no checksum, so ours is in the metadata. It holds until the file is converted to another type. */
const CHECKSUM_KEYS = { F32: 'millrace_crc32', BF16: 'millrace_crc32_bf16' } as const;

export type SafetensorsDtype = 'f32' | 'bf16';

/** Of the content and not of its layout, so that it outlasts being saved again by another tool. */
function checksumOf(weights: Weights, metadata: Metadata, crcOf: (name: string) => number): string {
  const sorted = <T>(entries: Iterable<[string, T]>): [string, T][] =>
    [...entries].sort(([a], [b]) => (a < b ? -1 : 1));
  const tensors = sorted(weights).map(([name, { shape }]) => [name, shape, crcOf(name)]);
  return crc32(JSON.stringify([Object.fromEntries(sorted(Object.entries(metadata))), tensors]))
    .toString(16)
    .padStart(8, '0');
}

/** The file in order, one tensor at a time. float32 arrays are not copied. */
export function* safetensorsPieces(
  weights: Weights,
  metadata: Metadata = {},
  dtype: SafetensorsDtype = 'f32',
): Generator<Buffer> {
  const [stored, type] = [{ format: 'pt', ...metadata }, dtype === 'f32' ? 'F32' : 'BF16'] as const;
  const piecesOf = (name: string): Iterable<Buffer> =>
    encodedPieces(name, weights.get(name) as NamedArray, dtype);
  const checksum = checksumOf(weights, stored, (name) => {
    let crc = 0;
    for (const piece of piecesOf(name)) crc = crc32(piece, crc);
    return crc;
  });
  const header: Record<string, object> = { __metadata__: { ...stored, [CHECKSUM_KEYS[type]]: checksum } };
  let end = 0;
  for (const [name, { shape }] of weights)
    header[name] = {
      dtype: type,
      shape,
      data_offsets: [end, (end += sizeOf(shape) * ENCODINGS[dtype].bytes)],
    };
  const json = Buffer.from(JSON.stringify(header));
  const padding = Buffer.alloc(-json.length & 7, ' ');
  yield* [asBuffer(BigUint64Array.of(BigInt(json.length + padding.length))), json, padding];
  for (const name of weights.keys()) yield* piecesOf(name);
}

export function encodeSafetensors(weights: Weights, metadata?: Metadata): Buffer {
  return Buffer.concat([...safetensorsPieces(weights, metadata)]);
}

export function isSafetensors(start: Buffer): boolean {
  return start[8] === '{'.charCodeAt(0);
}

function headerOf(file: StoredFile): { header: z.output<typeof headerSchema>; start: number } {
  const start = 8 + Number(file.bytes(0, 8).readBigUInt64LE(0));
  if (start > file.size) throw new Error('it is cut short');
  if (start > MAX_HEADER_BYTES) throw new Error('its header is larger than the limit of 100 MB');
  const header = headerSchema.safeParse(parseJson(file.bytes(8, start - 8).toString())).data;
  if (!header) throw new Error('its header is damaged');
  return { header, start };
}

/**
 * The arrays stay in the file. `isChecked` spares a pass over one whose bytes the caller has checked.
 * An error's message completes "The file cannot be read: ".
 */
export function openSafetensors(
  file: StoredFile,
  isChecked = false,
): { weights: Weights; metadata: Metadata } {
  const { header, start } = headerOf(file);
  const { __metadata__: stored, ...entries } = header;
  const checksums = new Set<string>(Object.values(CHECKSUM_KEYS));
  const metadata = Object.fromEntries(Object.entries(stored ?? {}).filter(([key]) => !checksums.has(key)));
  const weights = new Map<string, NamedArray>();
  let stated = 0;
  for (const [name, { dtype, shape, data_offsets }] of Object.entries(entries)) {
    const [from, to] = data_offsets;
    const type = ELEMENT_TYPES.find(({ safetensors }) => safetensors === dtype);
    if (!type) throw new Error(`${name} has the element type ${dtype}; save it as F32`);
    if (to - from !== sizeOf(shape) * type.bytes)
      throw new Error(`the size of ${name} does not fit its shape`);
    if (start + Math.max(to, (stated += to - from)) > file.size) throw new Error('it is cut short');
    weights.set(name, file.array(name, start + from, shape, type));
  }
  function crcOf(name: string): number {
    const [from, to] = entries[name].data_offsets;
    let crc = 0;
    file.visit(start + from, to - from, (piece) => (crc = crc32(piece, crc)));
    return crc;
  }
  for (const [type, key] of isChecked ? [] : Object.entries(CHECKSUM_KEYS)) {
    const isAsWritten = stored?.[key] && Object.values(entries).every(({ dtype }) => dtype === type);
    if (isAsWritten && stored[key] !== checksumOf(weights, metadata, crcOf)) {
      throw new Error(
        'it is damaged, as its checksum does not match. Restore it or export it again; ' +
          `if you changed it on purpose, save it without the metadata key ${key}`,
      );
    }
  }
  return { weights, metadata };
}
