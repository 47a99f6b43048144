// A Parquet file of any size, written as its rows come.
import { type RecordBatch, Table, tableToIPC } from 'apache-arrow';
import { writerProperties } from './parquet.js';
import { loadParquet } from './row-group-bytes.js';

/** The file's bytes in order, holding one row group at a time. There must be at least one batch. */
export async function* parquetPieces(
  batches: AsyncIterable<RecordBatch>,
  groupRows: number,
): AsyncGenerator<Uint8Array> {
  const parquet = loadParquet();
  const source = batches[Symbol.asyncIterator]();
  // The writer would lose an error's type, so the rows just end, and the error follows.
  let failure: { error: unknown } | undefined;
  const rows = new ReadableStream({
    async pull(controller) {
      try {
        const next = await source.next();
        if (next.done) return controller.close();
        const table = parquet.Table.fromIPCStream(tableToIPC(new Table(next.value), 'stream'));
        for (const batch of table.recordBatches()) controller.enqueue(batch);
        table.free();
      } catch (error) {
        failure = { error };
        controller.close();
      }
    },
  });
  try {
    yield* (await parquet.transformParquetStream(
      rows,
      writerProperties(groupRows),
    )) as AsyncIterable<Uint8Array>;
  } catch (error) {
    failure ??= { error };
  } finally {
    await source.return?.();
  }
  if (failure) throw failure.error;
}
