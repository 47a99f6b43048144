// Opens a file of vectors by its content, and lets only finite numbers out of it.
import { UserError } from '@millrace/core';
import { startOf } from '../inputs/content.js';
import { isGzip } from '../inputs/gunzip.js';
import { isZstd } from '../inputs/zstd.js';
import { isParquet } from '../inputs/parquet-file.js';
import { type ColumnChoice, type Columns, hasBothSides } from './named-arrays.js';
import { isNpy, MOST_HEADER_BYTES, openNpy } from './npy.js';
import { openNpz } from './npz.js';
import { floatTensors, isSafetensors, openFvecs, openSafetensors } from './packed-vectors.js';
import { listColumns, openParquetVectors } from './parquet-vectors.js';
import { openTextVectors } from './text-vectors.js';
import { firstNonFinite, rowName, type StoredVectors, type Vectors } from './vectors.js';

export interface VectorFile extends StoredVectors {
  /** Of an .npz: where each array is unpacked, by its name. */
  readonly arrays?: ReadonlyMap<string, string>;
}

export const FORMAT_NAMES = '.npy, .npz, Parquet, safetensors, .fvecs or CSV';

function whyNotVectors(start: Buffer): string {
  if (start.length === 0) return 'is empty';
  if (isGzip(start)) return 'is compressed. Unpack it with gunzip';
  if (isZstd(start)) return 'is compressed. Unpack it with zstd -d';
  if (start.toString('latin1', 0, 2) === 'PK')
    return 'is a zip or a PyTorch file. Save its tensors with safetensors or np.save, or if it is an .npz, call it so';
  return `is not a ${FORMAT_NAMES} file`;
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

async function openAny(file: VectorFile, choice: ColumnChoice): Promise<Vectors> {
  const { path, name, arrays } = file;
  if (arrays) return openNpz(name, arrays, choice);
  const start = await startOf(path, MOST_HEADER_BYTES);
  if (isNpy(start)) return openNpy(file, start);
  if (isParquet(start)) return openParquetVectors(path, name, choice);
  if (/\.fvecs$/i.test(name)) return openFvecs(file, start);
  if (isSafetensors(start)) return openSafetensors(file, choice);
  if (/\.(csv|tsv|txt|vec)(\.gz|\.zstd?)?$/i.test(name)) return openTextVectors(file, choice);
  throw new UserError(`${name} ${whyNotVectors(start)}.`);
}

export async function openVectors(file: VectorFile, choice: ColumnChoice): Promise<Vectors> {
  const { name } = file;
  const vectors = await openAny(file, choice);
  if (vectors.rows === 0) throw new UserError(`${name} holds no vectors: it has 0 rows.`);
  return { ...vectors, blocks: (count) => finiteBlocks(vectors, count) };
}

export async function holdsBothSides({ path, name, arrays }: VectorFile, columns: Columns): Promise<boolean> {
  if (arrays) return hasBothSides([...arrays.keys()], columns);
  const start = await startOf(path, 9);
  if (isParquet(start)) return hasBothSides(await listColumns(path), columns);
  return isSafetensors(start) && hasBothSides([...(await floatTensors(path, name)).tensors.keys()], columns);
}
