// Batches of source vectors as `values`, with their `targets`.
import { type Dataset, defineDataset, type DenseBatch, type ShardSet, type Split } from '@millrace/core';
import { fixedRows, pairWidthsOf, sliceDense } from '@millrace/core/internal';
import { denseBatchesPerEpoch, packedRows, type RowBatchOptions } from '../rows/sized-rows.js';
import type { RowReader } from '../rows/window-loader.js';

const COLUMNS = ['source', 'target'];

const READER: RowReader<Float32Array[]> = {
  columns: COLUMNS,
  view(batch) {
    const views = COLUMNS.map((name) => fixedRows(batch, name));
    return (row) => views.map((view) => view(row));
  },
};

/** Rows of one length, end to end. */
function stacked(rows: readonly ArrayLike<number>[]): Float32Array {
  const width = rows[0].length;
  const values = new Float32Array(rows.length * width);
  rows.forEach((row, i) => values.set(row, i * width));
  return values;
}

export function pairDataset(
  shards: ShardSet,
  split: Split | 'all',
  { batchSize }: Pick<RowBatchOptions, 'batchSize'>,
): Dataset<DenseBatch> {
  const [pairs, { source, target }] = [shards.split(split), pairWidthsOf(shards)];
  const rowBytes = Float32Array.BYTES_PER_ELEMENT * (source + target);
  return defineDataset({
    rows: pairs.rows,
    batchesPerEpoch: denseBatchesPerEpoch(pairs, batchSize),
    identity: pairs,
    batches: (from, order) =>
      packedRows(pairs, READER, { ...order, from, batchSize, rowBytes }, ({ rows, next }): DenseBatch => ({
        values: stacked(rows.map(([values]) => values)),
        shape: [rows.length, source],
        targets: stacked(rows.map(([, targets]) => targets)),
        samples: rows.length,
        next,
      })),
    slice: sliceDense,
  });
}
