// NumPy's .npy. npyjs reads whole buffers only, so each block of rows is handed to it behind the file's header.
import { type FileHandle, open } from 'node:fs/promises';
import { UserError } from '@millrace/core';
import { type NumberArray, requireWidth, toFloats, type Vectors } from './vectors.js';

const MAGIC = '\x93NUMPY';
/** NumPy itself refuses a header of more than 10,000 bytes. */
export const MOST_HEADER_BYTES = 2 ** 14;
const NUMBER_TYPE = /'descr'\s*:\s*'([<>|])(f[248]|[iu][1248])'/;

export const isNpy = (start: Buffer): boolean => start.toString('latin1', 0, MAGIC.length) === MAGIC;

/** The header of a float32 file, which the values follow. */
export function npyHeader(shape: readonly [rows: number, width: number]): Buffer {
  const text = `{'descr': '<f4', 'fortran_order': False, 'shape': (${shape.join(', ')}), }`;
  const header = Buffer.from(`${`${MAGIC}\x01\x00..${text}`.padEnd(127)}\n`, 'latin1');
  header.writeUInt16LE(header.length - 10, 8);
  return header;
}

async function readInto(file: FileHandle, name: string, target: Buffer, position: number): Promise<void> {
  const { bytesRead } = await file.read(target, 0, target.length, position);
  if (bytesRead < target.length) throw new UserError(`${name} became shorter while it was read.`);
}

/** `start` is the file's first `MOST_HEADER_BYTES`. */
export async function openNpy(
  path: string,
  name: string,
  start: Buffer,
  fileBytes: number,
): Promise<Vectors> {
  const damaged = new UserError(`${name} is damaged or cut short: its header cannot be read. Save it again.`);
  if (start.length < 12) throw damaged;
  const headerBytes = start[6] < 2 ? 10 + start.readUInt16LE(8) : 12 + start.readUInt32LE(8);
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
  // Stacked outputs of a network keep axes of length 1, as in [rows, 1, width] or [rows, width, 1, 1].
  const [rows, ...rest] = shape.length === 1 ? [1, ...shape] : shape;
  if (shape.length === 0 || rest.filter((length) => length !== 1).length > 1)
    throw new UserError(
      `${name} has the shape (${shape.join(', ')}). It must be (rows, width), a vector to a row.`,
    );
  const width = rest.reduce((size, length) => size * length);
  requireWidth(name, width);
  const spare = fileBytes - headerBytes - rows * width * bytes;
  if (spare < 0)
    throw new UserError(
      `${name} is cut short: ${-spare} bytes of its ${rows} rows are missing. Save it again.`,
    );
  if (spare > 0)
    throw new UserError(
      `${name} has ${spare} bytes after its ${rows} rows. Save all the vectors as one array.`,
    );

  async function readRows(file: FileHandle, first: number, count: number): Promise<Float32Array> {
    const whole = Buffer.from(new ArrayBuffer(headerBytes + count * width * bytes));
    const data = whole.subarray(header.copy(whole));
    // In Fortran's order each column lies apart.
    const [runs, run] = fortranOrder ? [width, count * bytes] : [1, data.length];
    for (let i = 0; i < runs; i++) {
      const at = fortranOrder ? i * rows + first : first * width;
      await readInto(file, name, data.subarray(i * run, (i + 1) * run), headerBytes + at * bytes);
    }
    if (isBigEndian && bytes > 1) data[`swap${(8 * bytes) as 16 | 32 | 64}`]();
    const values = toFloats(parse(whole.buffer).data as unknown as NumberArray);
    return fortranOrder ? values.map((_, i) => values[(i % width) * count + Math.floor(i / width)]) : values;
  }

  return {
    name,
    rows,
    width,
    async *blocks(count) {
      const file = await open(path);
      try {
        for (let first = 0; first < rows; first += count)
          yield await readRows(file, first, Math.min(count, rows - first));
      } finally {
        await file.close();
      }
    },
  };
}
