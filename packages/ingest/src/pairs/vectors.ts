// A file of vectors, one to a row, whatever its format.
import { open } from 'node:fs/promises';
import { UserError } from '@millrace/core';
import { MAX_VECTOR_WIDTH } from '@millrace/core/internal';
import { util } from 'apache-arrow';

export interface Vectors {
  /** What the file is called in messages. */
  readonly name: string;
  readonly rows: number;
  readonly width: number;
  /** Which part of the file they are, where it has several. */
  readonly taken?: string;
  /** Its columns of text or whole numbers, which may hold ids. Each gives its values some at a time. */
  readonly ids?: ReadonlyMap<string, () => AsyncIterable<string[]>>;
  /** The rows in order, laid end to end: `count` of them at a time, and then the rest. */
  blocks(count: number): AsyncGenerator<Float32Array>;
}

export type NumberArray = ArrayLike<number> | BigInt64Array | BigUint64Array;

export function toFloats(values: NumberArray): Float32Array {
  if (values instanceof Float32Array) return values;
  const isLong = values instanceof BigInt64Array || values instanceof BigUint64Array;
  return isLong ? Float32Array.from(values as ArrayLike<bigint>, Number) : new Float32Array(values);
}

/** From the bits of float16 values. */
export const fromHalves = (bits: Uint16Array): Float32Array =>
  Float32Array.from(bits, (half) => util.uint16ToFloat64(half));

export function requireWidth(name: string, width: number): void {
  if (width === 0) throw new UserError(`${name} holds vectors with no values in them.`);
  if (width > MAX_VECTOR_WIDTH)
    throw new UserError(
      `${name} holds vectors of ${width} values, more than the limit of ${MAX_VECTOR_WIDTH}. Each row must be one vector.`,
    );
}

/** Stacked outputs of a network keep axes of length 1, as in [rows, 1, width] or [rows, width, 1, 1]. */
export function widthOf(name: string, shape: readonly number[]): { rows: number; width: number } {
  const [rows, ...rest] = shape.length === 1 ? [1, ...shape] : shape;
  if (shape.length === 0 || rest.filter((length) => length !== 1).length > 1)
    throw new UserError(
      `${name} has the shape (${shape.join(', ')}). It must be (rows, width), a vector to a row.`,
    );
  const width = rest.reduce((size, length) => size * length);
  requireWidth(name, width);
  return { rows, width };
}

export interface StoredVectors {
  readonly path: string;
  /** As the user knows it, which differs from `path` for a member of an archive. */
  readonly name: string;
  readonly encoding?: string;
}

/** Fills `target` with the file's bytes from `position` on. */
export type Fill = (target: Buffer, position: number) => Promise<void>;

/** What `read` makes of a file's rows, `count` of them at a time and then the rest. */
export async function* readBlocks<Block>(
  { path, name }: StoredVectors,
  rows: number,
  count: number,
  read: (fill: Fill, first: number, count: number) => Promise<Block>,
): AsyncGenerator<Block> {
  const file = await open(path);
  const fill: Fill = async (target, position) => {
    const { bytesRead } = await file.read(target, 0, target.length, position);
    if (bytesRead < target.length) throw new UserError(`${name} became shorter while it was read.`);
  };
  try {
    for (let first = 0; first < rows; first += count)
      yield await read(fill, first, Math.min(count, rows - first));
  } finally {
    await file.close();
  }
}

export const noVector = (name: string, row: number): UserError =>
  new UserError(`${name}: ${rowName(row)} has no vector. Remove that pair, or fill it in.`);

/** Single vectors, checked and laid end to end in blocks of `count`. */
export async function* inBlocks(
  { name, rows, width }: Pick<Vectors, 'name' | 'rows' | 'width'>,
  pieces: AsyncIterable<readonly (ArrayLike<number> | undefined)[]>,
  count: number,
): AsyncGenerator<Float32Array> {
  let [block, row] = [new Float32Array(count * width), 0];
  for await (const piece of pieces) {
    for (const vector of piece) {
      if (!vector) throw noVector(name, row);
      if (vector.length !== width)
        throw new UserError(
          `${name}: ${rowName(row)} has ${vector.length} values, and the first has ${width}. All must have one width.`,
        );
      block.set(vector, (row++ % count) * width);
      if (row % count > 0) continue;
      yield block;
      block = new Float32Array(count * width);
    }
  }
  if (row !== rows) throw new UserError(`${name} is damaged: it has ${row} of its ${rows} rows.`);
  if (row % count > 0) yield block.subarray(0, (row % count) * width);
}

/** The index of the first NaN or infinity, or -1. */
export function firstNonFinite(values: Float32Array): number {
  for (let i = 0; i < values.length; i++) if (values[i] - values[i] !== 0) return i;
  return -1;
}

export const rowName = (row: number): string => `row ${row} (counting from 0)`;
