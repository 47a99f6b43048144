// manifest.json: what a shard set holds. It is written last, so a folder without one is not a shard set.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { UserError } from '../errors.js';
import { unlessMissing } from '../files.js';
import { parseJson, readText } from '../read-text.js';
import { sum } from '../sum.js';
import { sketchSchema } from './sketch.js';

export const SPLITS = ['train', 'val', 'test'] as const;
export type Split = (typeof SPLITS)[number];

export const MANIFEST_FILE = 'manifest.json';
export const SKIPPED_FILE = 'skipped.jsonl';
/** Where a conversion keeps its record of finished work. */
export const JOURNAL_FOLDER = '.journal';
export const SHARD_FORMAT = { format: 'millrace-shards', version: 1 } as const;

/** An asset's file name starts with its checksum, so a new set never overwrites the old one's. */
export const ASSET_PATH = /^assets\/[\da-f]{12}-[\w.-]+$/;

const count = z.int().nonnegative();

export const shardFileSchema = z.object({
  split: z.enum(SPLITS),
  /** Relative to the manifest. */
  path: z.string().regex(/^(train|val|test)\/[\w-]+\.parquet$/),
  bytes: count,
  sha256: z.string(),
  /** A hash of the rows without their sources, so the same data from another folder has the same one. */
  content: z.string(),
  /** The rows in each row group. */
  row_groups: z.array(z.int().positive()),
  /** What the rows add up to in the model's unit: rounds for games. */
  samples: count,
});
export type ShardFile = z.infer<typeof shardFileSchema>;

const manifestSchema = z.object({
  format: z.literal(SHARD_FORMAT.format),
  version: z.literal(SHARD_FORMAT.version),
  kind: z.string(),
  rows: z.record(z.enum(SPLITS), count),
  files: z.array(shardFileSchema),
  sketches: z.record(z.enum(SPLITS), sketchSchema),
  /** The files, folders and patterns that the set was made from. */
  inputs: z.record(z.enum(SPLITS), z.array(z.string())),
  settings: z.record(z.string(), z.unknown()),
  /** Inputs left out, counted by reason. */
  skipped: z.record(z.string(), count),
  /** Ties the set to the journal's records, so that a later conversion can build on it. */
  last_part: z.string(),
  /** What holds for all rows, such as class names. Each kind defines its own. */
  about: z.unknown().optional(),
  /** Files that go with the rows, such as a tokenizer, by name. */
  assets: z
    .record(z.string(), z.object({ path: z.string().regex(ASSET_PATH), sha256: z.string() }))
    .optional(),
});
export type Manifest = z.infer<typeof manifestSchema>;

/** What the rows of a kind of shard set are called in a message. */
export const rowsName = (kind: string): string => ({ graph: 'edges', table: 'rows' })[kind] ?? kind;

const newerSchema = z.object({
  format: z.literal(SHARD_FORMAT.format),
  version: z.number().gt(SHARD_FORMAT.version),
});

/** Readers size their arrays by these counts. */
const addsUp = ({ rows, files }: Manifest): boolean =>
  SPLITS.every(
    (split) => rows[split] === sum(files.flatMap((file) => (file.split === split ? file.row_groups : []))),
  );

export function damagedManifest(folder: string): UserError {
  return new UserError(
    `${join(folder, MANIFEST_FILE)} is damaged or is not Millrace's. Run the convert command again.`,
  );
}

export async function readManifest(folder: string): Promise<Manifest> {
  const path = join(folder, MANIFEST_FILE);
  const text = await unlessMissing(readText(path));
  if (text === undefined) {
    if (existsSync(join(folder, JOURNAL_FOLDER))) {
      throw new UserError(`${folder}: its conversion has not finished. Run the same convert command again.`);
    }
    const cause = existsSync(folder) ? `it has no ${MANIFEST_FILE}` : 'there is no such folder';
    throw new UserError(`${folder} is not a shard set: ${cause}. Make one with "millrace convert".`);
  }
  const json = parseJson(text);
  const manifest = manifestSchema.safeParse(json).data;
  if (manifest && addsUp(manifest)) return manifest;
  const newer = newerSchema.safeParse(json).data;
  if (!newer) throw damagedManifest(folder);
  throw new UserError(`${path} has format version ${newer.version}, which needs a newer Millrace.`);
}
