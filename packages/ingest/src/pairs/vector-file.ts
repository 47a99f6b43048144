// Opens a file of vectors by its content, and lets only finite numbers out of it.
import { stat } from 'node:fs/promises';
import { UserError } from '@millrace/core';
import type { Side } from '@millrace/core/internal';
import { startOf } from '../inputs/content.js';
import { isGzip } from '../inputs/gunzip.js';
import { isParquet } from '../inputs/parquet-file.js';
import { isNpy, MOST_HEADER_BYTES, openNpy } from './npy.js';
import { type ColumnChoice, hasBothColumns, openParquetVectors } from './parquet-vectors.js';
import { firstNonFinite, rowName, type Vectors } from './vectors.js';

export interface VectorFile {
  readonly path: string;
  /** As the user knows it, which differs from `path` for a member of an archive. */
  readonly name: string;
}

function whyNotVectors(start: Buffer): string {
  if (start.length === 0) return 'is empty';
  if (isGzip(start)) return 'is compressed. Unpack it with gunzip';
  if (start.toString('latin1', 0, 2) === 'PK')
    return 'is an .npz or a PyTorch file. Save each array by itself with np.save';
  return 'is neither a .npy nor a Parquet file. Save the vectors with np.save';
}

async function* finiteBlocks(vectors: Vectors, count: number): AsyncGenerator<Float32Array> {
  const { name, width } = vectors;
  let before = 0;
  for await (const block of vectors.blocks(count)) {
    const at = firstNonFinite(block);
    if (at >= 0) {
      const value = Number.isNaN(block[at]) ? 'NaN or missing' : 'infinite, or too large for float32';
      throw new UserError(
        `${name}: value ${at % width} of ${rowName(before + Math.floor(at / width))} is ${value}. ` +
          'Compute that vector again, or remove it together with its partner.',
      );
    }
    before += block.length / width;
    yield block;
  }
}

export async function openVectors(file: VectorFile, choice: ColumnChoice): Promise<Vectors> {
  const { path, name } = file;
  const [start, { size }] = [await startOf(path, MOST_HEADER_BYTES), await stat(path)];
  if (!isNpy(start) && !isParquet(start)) throw new UserError(`${name} ${whyNotVectors(start)}.`);
  const vectors = await (isNpy(start)
    ? openNpy(path, name, start, size)
    : openParquetVectors(path, name, choice));
  if (vectors.rows === 0) throw new UserError(`${name} holds no vectors: it has 0 rows.`);
  return { ...vectors, blocks: (count) => finiteBlocks(vectors, count) };
}

export async function holdsBothSides(
  file: VectorFile,
  columns: Partial<Record<Side, string>>,
): Promise<boolean> {
  return isParquet(await startOf(file.path, 4)) && hasBothColumns(file.path, columns);
}
