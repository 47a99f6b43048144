// The part of reading a shard that needs no Arrow, so that a thread can do it.
import { openAsBlob } from 'node:fs';
import { createRequire } from 'node:module';

type Parquet = typeof import('parquet-wasm/node');
const [require, PARQUET] = [createRequire(import.meta.url), 'parquet-wasm/node'];

/** On first use, as it takes a while to compile. */
export const loadParquet = (): Parquet => require(PARQUET) as Parquet;

export const forgetParquet = (): boolean => Reflect.deleteProperty(require.cache, require.resolve(PARQUET));

export interface RowGroupPlace {
  readonly path: string;
  readonly index: number;
  readonly rows: number;
  readonly columns?: readonly string[];
}

/** As an Arrow IPC stream. */
export async function rowGroupBytes({ path, index, rows, columns }: RowGroupPlace): Promise<Uint8Array> {
  const file = await loadParquet().ParquetFile.fromFile(await openAsBlob(path));
  try {
    return (
      await file.read({ rowGroups: [index], batchSize: rows, columns: columns?.slice() })
    ).intoIPCStream();
  } finally {
    file.free();
  }
}
