// Arrow to Parquet and back.
import { open, stat } from 'node:fs/promises';
import { type RecordBatch, type Schema, Table, tableFromIPC, tableToIPC } from 'apache-arrow';
import type { WriterProperties } from 'parquet-wasm/node';
import { sum } from '../sum.js';
import type { DecodingThread } from './decoding-thread.js';
import { forgetParquet, loadParquet, rowGroupBytes, type RowGroupPlace } from './row-group-bytes.js';

/** Node 20's `openAsBlob` misreports large files. */
const MAX_FILE_BYTES = 2 ** 30;

export function writerProperties(groupRows: number): WriterProperties {
  const parquet = loadParquet();
  return (
    new parquet.WriterPropertiesBuilder()
      .setCompression(parquet.Compression.ZSTD)
      // Together these take two fifths of the time to write, for a quarter of the size and nothing that we read.
      .setDictionaryEnabled(false)
      .setStatisticsEnabled(parquet.EnabledStatistics.None)
      .setMaxRowGroupSize(groupRows)
      .build()
  );
}

/** A zstd Parquet file with `groupRows` rows in each row group but the last, and those row counts. */
export function encodeParquet(
  batches: readonly RecordBatch[],
  groupRows: number,
): { bytes: Uint8Array; rowGroups: number[] } {
  const parquet = loadParquet();
  const table = new Table([...batches]);
  const properties = writerProperties(groupRows);
  const bytes = parquet.writeParquet(parquet.Table.fromIPCStream(tableToIPC(table, 'stream')), properties);
  if (bytes.length > MAX_FILE_BYTES) throw new RangeError('A shard must not be larger than 1 GB.');
  const rowGroups = Array.from({ length: Math.ceil(table.numRows / groupRows) }, (_, group) =>
    Math.min(groupRows, table.numRows - group * groupRows),
  );
  return { bytes, rowGroups };
}

export async function readRowGroup(place: RowGroupPlace, thread?: DecodingThread): Promise<RecordBatch> {
  return tableFromIPC(await (thread?.rowGroupBytes(place) ?? rowGroupBytes(place))).batches[0];
}

/**
 * On some damage the reader traps in a task of its own, which would end the process and settle nothing. It is
 * of no use after that, so the next file gets a new one.
 */
async function catchingTraps<T>(reading: Promise<T>): Promise<T> {
  let fail: (error: Error) => void;
  const trapped = new Promise<never>((_, reject) => (fail = reject));
  const listener = (error: Error): void => {
    if (error.name === 'RuntimeError') {
      forgetParquet();
      fail(error);
    } else if (process.listenerCount('uncaughtException') === 1) throw error;
  };
  process.on('uncaughtException', listener);
  return Promise.race([reading, trapped]).finally(() => process.off('uncaughtException', listener));
}

/** What the reader uses of a Blob. Node 20's `openAsBlob` cannot reach past 2 GB, and FineWeb's files go further. */
async function blobOf(path: string): Promise<Blob> {
  const { size } = await stat(path);
  async function read(start: number, end: number): Promise<ArrayBuffer> {
    const [file, bytes] = [await open(path), new Uint8Array(Math.max(0, Math.min(end, size) - start))];
    const { bytesRead } = await file
      .read(bytes, 0, bytes.length, Math.min(start, size))
      .finally(() => file.close());
    return bytesRead === bytes.length ? bytes.buffer : bytes.buffer.slice(0, bytesRead);
  }
  const slice = (start: number, end: number): object => ({ arrayBuffer: () => read(start, end) });
  return { size, slice } as Blob;
}

export interface ParquetContents {
  readonly rows: number;
  readonly schema: Schema;
  /** The stored size of each row group, which is held in memory while it is read. */
  readonly groupBytes: readonly number[];
}

/** Reads only the footer of any Parquet file. */
export async function describeParquet(path: string): Promise<ParquetContents> {
  const file = await catchingTraps(loadParquet().ParquetFile.fromFile(await blobOf(path)));
  try {
    const groups = file.metadata().rowGroups();
    return {
      rows: sum(groups.map((group) => group.numRows())),
      schema: tableFromIPC(file.schema().intoIPCStream()).schema,
      groupBytes: groups.map((group) => group.compressedSize()),
    };
  } finally {
    file.free();
  }
}

/** Any Parquet file in batches of at most `batchRows`, however large its row groups are. */
export async function* streamParquet(
  path: string,
  batchRows: number,
  columns?: readonly string[],
): AsyncGenerator<RecordBatch> {
  const parquet = loadParquet();
  const file = await catchingTraps(parquet.ParquetFile.fromFile(await blobOf(path)));
  const stream = await file
    .stream({ batchSize: batchRows, columns: columns?.slice(), concurrency: 1 })
    .finally(() => file.free());
  const reader = (stream as ReadableStream<{ intoIPCStream(): Uint8Array }>).getReader();
  try {
    for (let read; !(read = await catchingTraps(reader.read())).done;) {
      yield* tableFromIPC(read.value.intoIPCStream()).batches;
    }
  } finally {
    if (parquet === loadParquet()) await reader.cancel().catch(() => {});
  }
}
