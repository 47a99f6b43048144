// NumPy's .npy. npyjs reads whole buffers only, so each block of rows is handed to it behind the file's header.
import { stat } from 'node:fs/promises';
import { UserError } from '@millrace/core';
import {
  type Fill,
  type NumberArray,
  readBlocks,
  type StoredVectors,
  toFloats,
  type Vectors,
  widthOf,
} from './vectors.js';

const MAGIC = '\x93NUMPY';
/** NumPy itself refuses a header of more than 10,000 bytes. */
export const MOST_HEADER_BYTES = 2 ** 14;
const IDS_AT_ONCE = 1024;
const NUMBER_TYPE = /'descr'\s*:\s*'([<>|])(f[248]|[iu][1248])'/;

export const isNpy = (start: Buffer): boolean => start.toString('latin1', 0, MAGIC.length) === MAGIC;

/** The header of a float32 file, which the values follow. */
export function npyHeader(shape: readonly [rows: number, width: number]): Buffer {
  const text = `{'descr': '<f4', 'fortran_order': False, 'shape': (${shape.join(', ')}), }`;
  const header = Buffer.from(`${`${MAGIC}\x01\x00..${text}`.padEnd(127)}\n`, 'latin1');
  header.writeUInt16LE(header.length - 10, 8);
  return header;
}

const headerBytesOf = (start: Buffer): number =>
  start[6] < 2 ? 10 + start.readUInt16LE(8) : 12 + start.readUInt32LE(8);

/** The file as a list of ids, if it is one of texts or whole numbers. */
export function npyIds(
  file: StoredVectors,
  start: Buffer,
): { rows: number; read: () => AsyncGenerator<string[]> } | undefined {
  const text = start.length < 12 ? '' : start.toString('latin1', 0, headerBytesOf(start));
  const [, kind, size] = /'descr'\s*:\s*'[<|]([USiu])(\d{1,4})'/.exec(text) ?? [];
  const rows = Number(/'shape'\s*:\s*\((\d+),\s*\)/.exec(text)?.[1]);
  const bytes = Number(size) * (kind === 'U' ? 4 : 1);
  if (!(bytes > 0 && rows >= 0)) return undefined;
  function idOf(stored: Buffer): string {
    const points = (): number[] =>
      Array.from({ length: bytes / 4 }, (_, i) => Math.min(0x10ffff, stored.readUInt32LE(4 * i)));
    if (kind === 'U' || kind === 'S')
      return (kind === 'U' ? String.fromCodePoint(...points()) : stored.toString()).replaceAll('\0', '');
    const value = BigInt(`0x${stored.reverse().toString('hex')}`);
    return String(kind === 'i' ? BigInt.asIntN(8 * bytes, value) : value);
  }
  async function readIds(fill: Fill, first: number, count: number): Promise<string[]> {
    const stored = Buffer.alloc(count * bytes);
    await fill(stored, text.length + first * bytes);
    return Array.from({ length: count }, (_, i) => idOf(stored.subarray(i * bytes, (i + 1) * bytes)));
  }
  return { rows, read: () => readBlocks(file, rows, IDS_AT_ONCE, readIds) };
}

/** `start` is the file's first `MOST_HEADER_BYTES`. */
export async function openNpy(file: StoredVectors, start: Buffer): Promise<Vectors> {
  const { path, name } = file;
  const damaged = new UserError(`${name} is damaged or cut short: its header cannot be read. Save it again.`);
  if (start.length < 12) throw damaged;
  const headerBytes = headerBytesOf(start);
  const header = Buffer.from(start.subarray(0, headerBytes));
  const text = header.toString('latin1');
  if (headerBytes > start.length || !/'shape'\s*:\s*\([\d\s,]*\)/.test(text)) throw damaged;
  const type = NUMBER_TYPE.exec(text);
  if (!type) {
    throw new UserError(
      `${name} holds ${/'\|O'/.test(text) ? 'Python objects' : 'something other than plain real numbers'}. ` +
        "Save the vectors as one array: np.save(path, np.stack(vectors).astype('float32')).",
    );
  }
  const [isBigEndian, bytes] = [type[1] === '>', Number(type[2][1])];
  if (headerBytes % bytes !== 0) throw damaged;
  header.write('<', type.index + type[0].lastIndexOf(type[1]));

  const { parse } = await import('npyjs');
  const { shape, fortranOrder } = parse(Uint8Array.from(header).buffer);
  if (!shape.every(Number.isSafeInteger)) throw damaged;
  const { rows, width } = widthOf(name, shape);
  const spare = (await stat(path)).size - headerBytes - rows * width * bytes;
  if (spare < 0)
    throw new UserError(
      `${name} is cut short: ${-spare} bytes of its ${rows} rows are missing. Save it again.`,
    );
  if (spare > 0)
    throw new UserError(
      `${name} has ${spare} bytes after its ${rows} rows. Save all the vectors as one array.`,
    );

  async function readRows(fill: Fill, first: number, count: number): Promise<Float32Array> {
    const whole = Buffer.from(new ArrayBuffer(headerBytes + count * width * bytes));
    const data = whole.subarray(header.copy(whole));
    // In Fortran's order each column lies apart.
    const [runs, run] = fortranOrder ? [width, count * bytes] : [1, data.length];
    for (let i = 0; i < runs; i++) {
      const at = fortranOrder ? i * rows + first : first * width;
      await fill(data.subarray(i * run, (i + 1) * run), headerBytes + at * bytes);
    }
    if (isBigEndian && bytes > 1) data[`swap${(8 * bytes) as 16 | 32 | 64}`]();
    const values = toFloats(parse(whole.buffer).data as unknown as NumberArray);
    return fortranOrder ? values.map((_, i) => values[(i % width) * count + Math.floor(i / width)]) : values;
  }

  return { name, rows, width, blocks: (count) => readBlocks(file, rows, count, readRows) };
}
