// Formats whose rows lie end to end as little-endian floats: safetensors, and the .fvecs of FAISS.
import { stat } from 'node:fs/promises';
import { UserError } from '@millrace/core';
import { parseJson } from '@millrace/core/internal';
import { z } from 'zod';
import { startOf } from '../inputs/content.js';
import { chooseArray, type ColumnChoice } from './named-arrays.js';
import {
  fromHalves,
  readBlocks,
  requireWidth,
  type StoredVectors,
  type Vectors,
  widthOf,
} from './vectors.js';

const MOST_HEADER_BYTES = 2 ** 24;

const FLOATS: Partial<Record<string, { bytes: number; decode: (stored: ArrayBuffer) => Float32Array }>> = {
  F32: { bytes: 4, decode: (stored) => new Float32Array(stored) },
  F64: { bytes: 8, decode: (stored) => new Float32Array(new Float64Array(stored)) },
  F16: { bytes: 2, decode: (stored) => fromHalves(new Uint16Array(stored)) },
  BF16: {
    bytes: 2,
    decode: (stored) =>
      new Float32Array(Uint32Array.from(new Uint16Array(stored), (half) => half << 16).buffer),
  },
};

function blocksOf(
  file: StoredVectors,
  { start, rows, rowBytes }: { start: number; rows: number; rowBytes: number },
  decode: (stored: ArrayBuffer) => Float32Array,
): Vectors['blocks'] {
  return (most) =>
    readBlocks(file, rows, most, async (fill, first, count) => {
      const stored = new ArrayBuffer(count * rowBytes);
      await fill(Buffer.from(stored), start + first * rowBytes);
      return decode(stored);
    });
}

const count = z.int().nonnegative();
const headerSchema = z
  .object({ __metadata__: z.unknown().optional() })
  .catchall(z.object({ dtype: z.string(), shape: z.array(count), data_offsets: z.tuple([count, count]) }));

export const isSafetensors = (start: Buffer): boolean => start.toString('latin1', 4, 9) === '\0\0\0\0{';

type Tensor = z.infer<typeof headerSchema>[string];

/** The tensors of floats by name, and where their offsets count from. */
export async function floatTensors(
  path: string,
  name: string,
): Promise<{ tensors: Map<string, Tensor>; start: number }> {
  const start = 8 + (await startOf(path, 4)).readUInt32LE();
  const text = start > MOST_HEADER_BYTES ? '' : (await startOf(path, start)).toString('utf8', 8);
  const header = headerSchema.safeParse(parseJson(text)).data;
  if (!header)
    throw new UserError(`${name} is damaged or cut short: its header cannot be read. Save it again.`);
  const entries = Object.entries(header).filter(([key]) => key !== '__metadata__') as [string, Tensor][];
  return { tensors: new Map(entries.filter(([, { dtype }]) => Object.hasOwn(FLOATS, dtype))), start };
}

export async function openSafetensors(file: StoredVectors, choice: ColumnChoice): Promise<Vectors> {
  const { path, name } = file;
  const { tensors, start } = await floatTensors(path, name);
  const chosen = chooseArray(name, [...tensors.keys()], choice, 'tensors of floats');
  if (chosen === undefined) throw new UserError(`${name} holds no tensor of floats.`);
  const { dtype, shape, data_offsets: offsets } = tensors.get(chosen) as Tensor;
  const [{ bytes, decode }, { rows, width }] = [
    FLOATS[dtype] as NonNullable<(typeof FLOATS)[string]>,
    widthOf(name, shape),
  ];
  if (offsets[1] - offsets[0] !== rows * width * bytes || start + offsets[1] > (await stat(path)).size)
    throw new UserError(`${name} is damaged or cut short: it lacks some of its ${rows} rows. Save it again.`);
  const blocks = blocksOf(file, { start: start + offsets[0], rows, rowBytes: width * bytes }, decode);
  return { name, rows, width, blocks, taken: `"${chosen}"` };
}

/** Each row is its width as an int32, and then its values. */
export async function openFvecs(file: StoredVectors, start: Buffer): Promise<Vectors> {
  const [{ name }, { size: fileBytes }] = [file, await stat(file.path)];
  const damaged = new UserError(
    `${name} is damaged or cut short: its rows are not all of one width. Save it again.`,
  );
  const width = start.length < 4 ? -1 : start.readInt32LE();
  const rowBytes = 4 * (width + 1);
  if (width < 0 || fileBytes % rowBytes !== 0) throw damaged;
  requireWidth(name, width);
  const rows = fileBytes / rowBytes;
  function decode(stored: ArrayBuffer): Float32Array {
    const values = new Float32Array((stored.byteLength / rowBytes) * width);
    for (let row = 0; row * width < values.length; row++) {
      if (new Int32Array(stored, row * rowBytes, 1)[0] !== width) throw damaged;
      values.set(new Float32Array(stored, row * rowBytes + 4, width), row * width);
    }
    return values;
  }
  return { name, rows, width, blocks: blocksOf(file, { start: 0, rows, rowBytes }, decode) };
}
