// Batches from columns whose rows all have one width.
import { type DenseBatch, fromPull, type ShardSplit } from '@millrace/core';
import { fixedRows } from '@millrace/core/internal';
import type { Observable } from 'rxjs';
import { type OrderOptions, type RowBatch, rowBatches } from '../row-batches.js';
import type { RowReader } from '../window-loader.js';

/** The rows that are shuffled together take no more memory than this. */
const WINDOW = { bytes: 2 ** 27, rows: 2 ** 18 };

export interface RowBatchOptions extends OrderOptions {
  /** The most rows in a batch. An epoch's batches differ by one row at most. */
  readonly batchSize: number;
}

export interface DenseBatchOptions extends RowBatchOptions {
  /** The names of two columns of float32 lists. */
  readonly values: string;
  readonly targets: string;
  /** What a row of both columns takes. With it, wide rows are shuffled in smaller windows. */
  readonly rowBytes?: number;
}

/** As many as PyTorch's loader makes when it keeps the short last batch. */
export function denseBatchesPerEpoch(split: ShardSplit, batchSize: number): number {
  return Math.ceil(split.rows / batchSize);
}

/** `rowBatches` for rows of a known size. `pack` makes a batch of them. */
export function packedRows<Row, Packed>(
  split: ShardSplit,
  reader: RowReader<Row>,
  options: RowBatchOptions & { readonly rowBytes?: number },
  pack: (batch: RowBatch<Row>) => Packed,
): Observable<Packed> {
  const { batchSize, rowBytes } = options;
  if (!(batchSize >= 1)) throw new RangeError('batchSize must be at least 1.');
  const windowRows =
    options.windowRows ?? (rowBytes && Math.min(WINDOW.rows, Math.ceil(WINDOW.bytes / rowBytes)));
  const batchCount = denseBatchesPerEpoch(split, batchSize);
  return fromPull(async function* () {
    for await (const batch of rowBatches(split, batchCount, reader, { ...options, windowRows }))
      yield pack(batch);
  });
}

/** Rows of one length, end to end. */
function stacked(rows: readonly ArrayLike<number>[]): Float32Array {
  const width = rows[0].length;
  const values = new Float32Array(rows.length * width);
  rows.forEach((row, i) => values.set(row, i * width));
  return values;
}

export function denseBatches(split: ShardSplit, options: DenseBatchOptions): Observable<DenseBatch> {
  const columns = [options.values, options.targets];
  const reader: RowReader<Float32Array[]> = {
    columns,
    view(batch) {
      const views = columns.map((name) => fixedRows(batch, name));
      return (row) => views.map((view) => view(row));
    },
  };
  return packedRows(split, reader, options, ({ rows, next }) => ({
    values: stacked(rows.map(([values]) => values)),
    shape: [rows.length, rows[0][0].length],
    targets: stacked(rows.map(([, targets]) => targets)),
    samples: rows.length,
    next,
  }));
}
