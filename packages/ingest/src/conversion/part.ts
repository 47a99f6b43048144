// Rows as the bytes of a shard, and the rows of one split while their part fills.
import type { RowSketch, ShardFile, Split } from '@millrace/core';
import { asBuffer, encodeParquet, sha256, sketchOf, sum } from '@millrace/core/internal';
import type { RecordBatch } from 'apache-arrow';

/** Rows wait as objects until there are this many, and then as Arrow columns. */
const BATCH_ROWS = 2048;
const GROUP_BYTES = 2 ** 22;

export interface ShardContent {
  readonly batches: readonly RecordBatch[];
  /** All that a model can see of the rows. A run knows its data by their hash. */
  readonly content: readonly ArrayBufferView[];
  readonly groupRows: number;
  /** In the model's unit. The number of rows, unless given. */
  readonly samples?: number;
  /** Unless it is given, the whole file stands for one row, which tells added files from changed ones. */
  readonly sketch?: RowSketch;
}

export interface EncodedShard {
  readonly bytes: Uint8Array;
  readonly shard: Omit<ShardFile, 'path'> & { readonly sketch: RowSketch };
}

export function encodeShard(
  split: Split,
  { batches, groupRows, samples, ...known }: ShardContent,
): EncodedShard {
  const { bytes, rowGroups } = encodeParquet(batches, groupRows);
  const content = sha256(known.content.map((view) => sha256(asBuffer(view))).join());
  const sketch = known.sketch ?? sketchOf([parseInt(content.slice(0, 12), 16)]);
  const counts = { row_groups: rowGroups, samples: samples ?? sum(rowGroups) };
  return { bytes, shard: { split, bytes: bytes.length, sha256: sha256(bytes), content, ...counts, sketch } };
}

export interface Layout<Row> {
  toArrow(rows: readonly Row[]): RecordBatch;
  /** At most. Wide rows make smaller groups. */
  readonly groupRows: number;
  /** In the model's unit, if a row is not one. */
  samplesIn?(row: Row): number;
}

export class ShardBuilder<Row> {
  private readonly waiting: Row[] = [];
  private readonly batches: RecordBatch[] = [];
  private readonly hashes: number[] = [];
  private samples = 0;
  private bytes = 0;

  constructor(private readonly layout: Layout<Row>) {}

  add(row: Row, hash: number, bytes: number): void {
    this.samples += this.layout.samplesIn?.(row) ?? 1;
    this.bytes += bytes;
    this.hashes.push(hash);
    if (this.waiting.push(row) === BATCH_ROWS) this.batches.push(this.layout.toArrow(this.waiting.splice(0)));
  }

  encode(split: Split): EncodedShard {
    const { batches, hashes, samples, layout } = this;
    if (this.waiting.length > 0) batches.push(layout.toArrow(this.waiting));
    const groupRows = Math.min(layout.groupRows, Math.ceil((hashes.length * GROUP_BYTES) / this.bytes));
    const content = [Float64Array.from(hashes)];
    return encodeShard(split, { batches, content, groupRows, samples, sketch: sketchOf(hashes) });
  }
}
