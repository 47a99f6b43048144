// safetensors: the length of a JSON header as 8 bytes, the header, and then each tensor's bytes.
import { crc32 } from 'node:zlib';
import { asBuffer, parseJson } from '@millrace/core/internal';
import { z } from 'zod';
import { type Metadata, type NamedArray, sizeOf, type Weights } from '../weights.js';
import { ELEMENT_TYPES, floatsOf } from './element-types.js';

/** As in the format's own library. */
const MAX_HEADER_BYTES = 100e6;

const count = z.int().nonnegative();
const headerSchema = z
  .object({ __metadata__: z.record(z.string(), z.string()).nullish() })
  .catchall(z.object({ dtype: z.string(), shape: z.array(count), data_offsets: z.tuple([count, count]) }));

/** The format has no checksum, so ours is in the metadata. */
const CHECKSUM = 'millrace_crc32';

/** Of the content and not of its layout, so that it outlasts being saved again by another tool. */
function checksumOf(weights: Weights, metadata: Metadata): string {
  const sorted = <T>(entries: Iterable<[string, T]>): [string, T][] =>
    [...entries].sort(([a], [b]) => (a < b ? -1 : 1));
  const tensors = sorted(weights).map(([name, { shape, values }]) => [name, shape, crc32(asBuffer(values))]);
  return crc32(JSON.stringify([Object.fromEntries(sorted(Object.entries(metadata))), tensors]))
    .toString(16)
    .padStart(8, '0');
}

/** The file in order: its header, and then the arrays' own memory, which is not copied. */
export function safetensorsParts(weights: Weights, metadata: Metadata = {}): Buffer[] {
  const stored = { format: 'pt', ...metadata };
  const header: Record<string, object> = {
    __metadata__: { ...stored, [CHECKSUM]: checksumOf(weights, stored) },
  };
  let end = 0;
  for (const [name, { shape, values }] of weights) {
    header[name] = { dtype: 'F32', shape, data_offsets: [end, (end += values.byteLength)] };
  }
  const json = Buffer.from(JSON.stringify(header));
  const padding = Buffer.alloc(-json.length & 7, ' ');
  const length = BigUint64Array.of(BigInt(json.length + padding.length));
  return [length, json, padding, ...[...weights.values()].map(({ values }) => values)].map(asBuffer);
}

export function encodeSafetensors(weights: Weights, metadata?: Metadata): Buffer {
  return Buffer.concat(safetensorsParts(weights, metadata));
}

export function isSafetensors(bytes: Buffer): boolean {
  return bytes[8] === '{'.charCodeAt(0);
}

/** With `inPlace`, arrays may be views of `bytes`. An error's message completes "The file cannot be read: ". */
export function decodeSafetensors(bytes: Buffer, inPlace = false): { weights: Weights; metadata: Metadata } {
  const start = 8 + Number(bytes.readBigUInt64LE(0));
  if (start > bytes.length) throw new Error('it is cut short');
  if (start > MAX_HEADER_BYTES) throw new Error('its header is larger than the limit of 100 MB');
  const header = headerSchema.safeParse(parseJson(bytes.toString('utf8', 8, start))).data;
  if (!header) throw new Error('its header is damaged');
  const { __metadata__: stored, ...entries } = header;
  const { [CHECKSUM]: checksum, ...metadata } = stored ?? {};
  const weights = new Map<string, NamedArray>();
  let stated = 0;
  for (const [name, { dtype, shape, data_offsets }] of Object.entries(entries)) {
    const [from, to] = data_offsets;
    const type = ELEMENT_TYPES.find(({ safetensors }) => safetensors === dtype);
    if (!type) throw new Error(`${name} has the element type ${dtype}; save it as F32`);
    if (to - from !== sizeOf(shape) * type.bytes)
      throw new Error(`the size of ${name} does not fit its shape`);
    if (start + Math.max(to, (stated += to - from)) > bytes.length) throw new Error('it is cut short');
    const own = bytes.subarray(start + from, start + to);
    const isView = inPlace && dtype === 'F32' && own.byteOffset % 4 === 0;
    const values = isView ? new Float32Array(own.buffer, own.byteOffset, sizeOf(shape)) : floatsOf(own, type);
    weights.set(name, { shape, values });
  }
  // We write only F32, so a file with another type was converted on purpose.
  const isAsWritten = checksum && Object.values(entries).every(({ dtype }) => dtype === 'F32');
  if (isAsWritten && checksum !== checksumOf(weights, metadata)) {
    throw new Error(
      'it is damaged, as its checksum does not match. Restore it or export it again; ' +
        `if you changed it on purpose, save it without the metadata key ${CHECKSUM}`,
    );
  }
  return { weights, metadata };
}
