// A shard set of pairs has a source and a target vector in each row. Its manifest gives their widths.
import { RecordBatch } from 'apache-arrow';
import { z } from 'zod';
import { fixedLists } from '../shards/arrow-columns.js';
import { damagedManifest } from '../shards/manifest.js';
import { parquetPieces } from '../shards/parquet-pieces.js';
import type { ShardSet } from '../shards/shard-set.js';

export const SIDES = ['source', 'target'] as const;
export type Side = (typeof SIDES)[number];

export const MAX_VECTOR_WIDTH = 65_536;

const width = z.int().min(1).max(MAX_VECTOR_WIDTH);
const aboutSchema = z.object({ widths: z.object({ source: width, target: width }) });

export type PairWidths = Readonly<Record<Side, number>>;

export function pairWidthsOf({ folder, manifest }: ShardSet): PairWidths {
  const about = aboutSchema.safeParse(manifest.about).data;
  if (about) return about.widths;
  throw damagedManifest(folder);
}

/** About 4 MB of rows this wide. */
export const rowsPerBlock = (width: number): number => Math.min(2 ** 14, Math.ceil(2 ** 20 / width));

/** A Parquet file with the rows of all the blocks in one column, `vector`. */
export function encodeVectors(blocks: AsyncIterable<Float32Array>, width: number): AsyncIterable<Uint8Array> {
  async function* batches(): AsyncGenerator<RecordBatch> {
    for await (const block of blocks) yield new RecordBatch({ vector: fixedLists(block, width) });
  }
  return parquetPieces(batches(), rowsPerBlock(width));
}
