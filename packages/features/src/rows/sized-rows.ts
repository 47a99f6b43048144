// Batches with a given number of rows.
import { fromPull, type ShardSplit } from '@millrace/core';
import { declareSource } from '@millrace/core/internal';
import type { Observable } from 'rxjs';
import { type OrderOptions, requireBatchSize, type RowBatch, rowBatches } from './row-batches.js';
import type { RowReader } from './window-loader.js';

/** The rows that are shuffled together take no more memory than this. */
const WINDOW = { bytes: 2 ** 27, rows: 2 ** 18 };

export interface RowBatchOptions extends OrderOptions {
  /** The most rows in a batch. An epoch's batches differ by one row at most. */
  readonly batchSize: number;
}

/** As many as PyTorch's loader makes when it keeps the short last batch. */
export function denseBatchesPerEpoch(split: { readonly rows: number }, batchSize: number): number {
  requireBatchSize(batchSize);
  return Math.ceil(split.rows / batchSize);
}

/** `pack` makes a batch of the rows. With `rowBytes`, wide rows are shuffled in smaller windows. */
export function packedRows<Row, Packed>(
  split: ShardSplit,
  reader: RowReader<Row>,
  options: RowBatchOptions & { readonly rowBytes?: number },
  pack: (batch: RowBatch<Row>) => Packed,
): Observable<Packed> {
  const { batchSize, rowBytes } = options;
  declareSource(split);
  const windowRows =
    options.windowRows ?? (rowBytes && Math.min(WINDOW.rows, Math.ceil(WINDOW.bytes / rowBytes)));
  const batchCount = denseBatchesPerEpoch(split, batchSize);
  return fromPull(async function* () {
    for await (const batch of rowBatches(split, batchCount, reader, { ...options, windowRows }))
      yield pack(batch);
  });
}
