// The record of a conversion's finished work. Inputs are converted in parts, each with its rows
// and a record here. A record names the one before it, so a chain from the settings' hash is work that can be
// kept. A record is written before its shards, so every shard of ours is known by name, even after a kill.
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import type { Manifest, Split } from '@millrace/core';
import {
  asBuffer,
  JOURNAL_FOLDER,
  parseJson,
  readText,
  sha256,
  SHARD_FORMAT,
  shardFileSchema,
  sketchSchema,
  unlessMissing,
  writeDurably,
} from '@millrace/core/internal';
import { z } from 'zod';
import type { SkipReason } from '../skip.js';

/** Goes up when the same inputs and settings come to give other rows or splits, so that older work is redone. */
const RULES_REVISION = 3;

const keys = z.codec(z.base64(), z.instanceof(BigUint64Array), {
  decode: (text) => new BigUint64Array(Uint8Array.from(Buffer.from(text, 'base64')).buffer),
  encode: (array) => asBuffer(array).toString('base64'),
});

const recordSchema = z.object({
  items: z.int(),
  /** The keys of the units of input that this part finished. */
  files: keys,
  /** A unit that it stopped in, and the index to go on from. */
  partial: z.object({ file: keys, done: z.int() }).optional(),
  /** The keys that the rows are known by, which later parts must not repeat. */
  fingerprints: keys,
  /** Its splits hold only while no input is added. */
  provisional: z.boolean().optional(),
  /** It follows from all the parts before it and from there being no more, so no later conversion keeps it. */
  final: z.boolean().optional(),
  shape: z.unknown().optional(),
  shards: z.array(shardFileSchema.omit({ path: true }).extend({ sketch: sketchSchema })),
  skipped: z.array(z.object({ source: z.string(), reason: z.custom<SkipReason>(), detail: z.string() })),
});
export type PartRecord = z.output<typeof recordSchema>;

export interface PartName {
  readonly index: number;
  readonly previous: string;
  /** A hash of `previous` and the record. */
  readonly id: string;
}

const padded = (index: number): string => String(index).padStart(5, '0');

export const shortHash = (text: string): string => sha256(text).slice(0, 12);

export function shardPath({ index, id }: PartName, split: Split): string {
  return `${split}/part-${padded(index)}-${id}.parquet`;
}

/** Where a chain of records starts. `decisive` is all that its rows depend on, beyond what the records hold. */
export const rootOf = (...decisive: unknown[]): string =>
  shortHash(JSON.stringify([SHARD_FORMAT, RULES_REVISION, ...decisive]));

/** Where a shard or an asset waits until its set is published. */
export const pendingPath = (out: string, path: string): string => join(out, JOURNAL_FOLDER, 'pending', path);

/** Says where the values of gathered rows went. It waits under this name until its set is published. */
export const PLACEMENTS = 'placements';
export const placementsPath = (out: string, { last_part }: Manifest): string =>
  join(out, JOURNAL_FOLDER, `${PLACEMENTS}-${last_part}`);

/** The ids of the records that a set rests on, and of their root. */
export function partsOf(manifest: Manifest | undefined, parts: readonly PartName[]): Set<string> {
  const ids = new Set(manifest && [manifest.last_part]);
  for (const { id, previous } of parts.toReversed()) if (ids.has(id)) ids.add(previous);
  return ids;
}

export function recordPath(out: string, { index, previous, id }: PartName): string {
  return join(out, JOURNAL_FOLDER, `${padded(index)}-${previous}-${id}.json`);
}

export async function listParts(out: string): Promise<PartName[]> {
  const names = (await unlessMissing(readdir(join(out, JOURNAL_FOLDER)))) ?? [];
  return names.sort().flatMap((name) => {
    const match = /^(\d+)-(\w{12})-(\w{12})\.json$/.exec(name);
    return match ? [{ index: Number(match[1]), previous: match[2], id: match[3] }] : [];
  });
}

/** `undefined` if the record is damaged. */
export async function readRecord(out: string, name: PartName): Promise<PartRecord | undefined> {
  const text = await readText(recordPath(out, name));
  return shortHash(name.previous + text) === name.id
    ? recordSchema.safeParse(parseJson(text)).data
    : undefined;
}

/** Writes the record that follows those of `parts`, whose chain starts at `root`. */
export async function writeRecord(
  out: string,
  root: string,
  parts: readonly PartName[],
  record: PartRecord,
): Promise<PartName> {
  const text = JSON.stringify(recordSchema.encode(record));
  const previous = parts.at(-1)?.id ?? root;
  const name = { index: parts.length, previous, id: shortHash(previous + text) };
  await writeDurably(recordPath(out, name), text);
  return name;
}
