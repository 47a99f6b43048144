// Trained rows on disk. A checkpoint has them in a file of its own. A weights file has them in a companion and not
// inside, as they may be far larger than the weights, and would tell whoever has the file who was in the data.
import { createHash } from 'node:crypto';
import { createReadStream, existsSync, statSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { asBuffer, parseJson, sha256OfFile, unlessMissing, writeDurably } from '@millrace/core/internal';
import type { TrainedRows } from '@millrace/features/internal';
import { TRAINED_ROWS_FILE } from '@millrace/train/internal';
import { z } from 'zod';
import type { Log } from '../log.js';

const FORMAT = { format: 'millrace-trained-rows', version: 1 } as const;
const CHECKSUM_BYTES = 32;
const HUGGING_FACE_WEIGHTS = 'model.safetensors';

const count = z.int().min(0);
const headerSchema = z.object({
  format: z.literal(FORMAT.format),
  version: z.literal(FORMAT.version),
  keying: z.object({
    columns: z.array(z.object({ name: z.string(), kind: z.enum(['number', 'text', 'date']) })).optional(),
    content: z.record(z.string(), z.string()).optional(),
    passages: z
      .object({
        block: z.int().min(1).max(4096),
        separator: z.object({ id: count, repeats: z.literal([1, 2]), shortest: count }).optional(),
      })
      .optional(),
  }),
  complete: z.boolean(),
  by_line: z.boolean(),
  shards: z.array(z.string()),
  latest: count,
  earlier: count,
});

/** Padded, so that what follows it can be read as float64 where it lies. */
function jsonLine(value: unknown): Buffer {
  const json = JSON.stringify(value);
  return Buffer.from(`${json}${' '.repeat(~Buffer.byteLength(json) & 7)}\n`);
}

function splitLine(bytes: Buffer): [json: unknown, rest: Buffer] {
  const end = bytes.indexOf('\n') + 1;
  return [parseJson(bytes.toString('utf8', 0, end)), bytes.subarray(end)];
}

/** A line of JSON, the keys, and the SHA-256 of both. */
function partsOf({ latest, earlier, ...about }: TrainedRows): Buffer[] {
  const header = jsonLine({ ...FORMAT, ...about, latest: latest.length, earlier: earlier.length });
  const parts = [header, asBuffer(latest), asBuffer(earlier)];
  return [...parts, parts.reduce((hash, part) => hash.update(part), createHash('sha256')).digest()];
}

function decode(bytes: Buffer, path: string, log: Log): TrainedRows | undefined {
  const content = bytes.subarray(0, -CHECKSUM_BYTES);
  const isWhole = createHash('sha256').update(content).digest().equals(bytes.subarray(-CHECKSUM_BYTES));
  const [json, stored] = splitLine(content);
  const header = headerSchema.safeParse(json).data;
  if (!isWhole || !header || stored.length !== 8 * (header.latest + header.earlier))
    return void log.warn(`${path} is damaged, or needs a newer Millrace.`);
  const { buffer, byteOffset, length } = stored.byteOffset % 8 ? Uint8Array.from(stored) : stored;
  const keys = new Float64Array(buffer, byteOffset, length / 8);
  const { keying, complete, by_line, shards, latest } = header;
  return {
    keying,
    complete,
    by_line,
    shards,
    latest: keys.subarray(0, latest),
    earlier: keys.subarray(latest),
  };
}

export const writeTrainedRows = (path: string, rows: TrainedRows): Promise<void> =>
  writeDurably(path, partsOf(rows));

export async function readTrainedRows(checkpoint: string, log: Log): Promise<TrainedRows | undefined> {
  const path = join(checkpoint, TRAINED_ROWS_FILE);
  const bytes = await unlessMissing(readFile(path));
  return bytes && decode(bytes, path, log);
}

export const companionOf = (file: string): string => `${file}.trained-rows`;

/** A line with the checksums that the weights file may have, and then the same as in a checkpoint. */
export const encodeCompanion = (checksum: string, rows: TrainedRows): Buffer =>
  Buffer.concat([jsonLine([checksum]), ...partsOf(rows)]);

/** For a weights file that is kept in step with a run's checkpoints. */
export async function writeCompanion(file: string, checksums: string[], checkpoint: string): Promise<void> {
  const path = join(checkpoint, TRAINED_ROWS_FILE);
  async function* content(): AsyncGenerator<Buffer> {
    yield jsonLine(checksums);
    yield* createReadStream(path);
  }
  if (existsSync(path)) await writeDurably(companionOf(file), content());
}

/** `undefined` also if the weights have changed since it was written. */
export async function readCompanion(weights: string, log: Log): Promise<TrainedRows | undefined> {
  const file = statSync(weights).isDirectory() ? join(weights, HUGGING_FACE_WEIGHTS) : weights;
  const bytes = existsSync(file) ? await unlessMissing(readFile(companionOf(file))) : undefined;
  if (!bytes) return undefined;
  const [checksums, rest] = splitLine(bytes);
  const fits = Array.isArray(checksums) && checksums.includes(await sha256OfFile(file));
  return fits ? decode(rest, companionOf(file), log) : undefined;
}
