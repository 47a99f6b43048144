// The rows and skips of one part while it fills, and its shards once it is full.
import type { RowSketch, ShardFile, Split } from '@millrace/core';
import { asBuffer, encodeParquet, ROW_HASH_BITS, sha256, sketchOf } from '@millrace/core/internal';
import type { RecordBatch } from 'apache-arrow';
import type { Skipped } from '../skip.js';

const GROUP_ROWS = 4096;
/** Rows wait as objects until there are this many, and then as Arrow columns. */
const BATCH_ROWS = 2048;

export interface RowKind<Row> {
  readonly name: string;
  toArrow(rows: readonly Row[]): RecordBatch;
  samplesIn(row: Row): number;
  /** All that a model can see of a row. */
  contentOf(row: Row): NodeJS.ArrayBufferView;
}

export interface EncodedShard {
  readonly bytes: Uint8Array;
  readonly shard: Omit<ShardFile, 'path'> & { readonly sketch: RowSketch };
}

/** What a sketch holds of a row, from the key of its content. */
export const rowHashOf = (content: bigint): number => Number(BigInt.asUintN(ROW_HASH_BITS, content));

class ShardBuilder<Row> {
  private readonly waiting: Row[] = [];
  private readonly batches: RecordBatch[] = [];
  private readonly hashes: number[] = [];
  private samples = 0;

  constructor(private readonly kind: RowKind<Row>) {}

  add(row: Row, content: bigint): void {
    this.samples += this.kind.samplesIn(row);
    this.hashes.push(rowHashOf(content));
    if (this.waiting.push(row) === BATCH_ROWS) this.batches.push(this.kind.toArrow(this.waiting.splice(0)));
  }

  encode(split: Split): EncodedShard {
    if (this.waiting.length > 0) this.batches.push(this.kind.toArrow(this.waiting));
    const { bytes, rowGroups } = encodeParquet(this.batches, GROUP_ROWS);
    const hashes = {
      sha256: sha256(bytes),
      content: sha256(asBuffer(Float64Array.from(this.hashes))),
      sketch: sketchOf(this.hashes),
    };
    return {
      bytes,
      shard: { split, bytes: bytes.length, ...hashes, row_groups: rowGroups, samples: this.samples },
    };
  }
}

export class Part<Row> {
  /** The keys of the input files that this part finishes. */
  readonly files: bigint[] = [];
  readonly fingerprints: bigint[] = [];
  private rows = 0;
  readonly skipped: Skipped[] = [];
  private readonly builders = new Map<Split, ShardBuilder<Row>>();

  constructor(private readonly kind: RowKind<Row>) {}

  get items(): number {
    return this.rows + this.skipped.length;
  }

  add(row: Row, content: bigint, split: Split): void {
    const builder = this.builders.get(split) ?? new ShardBuilder(this.kind);
    this.builders.set(split, builder);
    builder.add(row, content);
    this.rows++;
  }

  encode(): EncodedShard[] {
    return [...this.builders].map(([split, builder]) => builder.encode(split));
  }
}
