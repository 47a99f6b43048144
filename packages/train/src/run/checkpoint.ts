// One checkpoint: a folder of weights, optimiser state and a JSON record with every checksum. It is written
// under another name and renamed when all of it is on disk.
import { createHash } from 'node:crypto';
import { copyFile, link, mkdir, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { UserError } from '@millrace/core';
import {
  atPath,
  parseJson,
  partialPath,
  sha256,
  sketchSchema,
  sum,
  syncFolder,
  unlessMissing,
} from '@millrace/core/internal';
import type { TrainingState } from '@millrace/models';
import { decodeSafetensors, safetensorsParts } from '@millrace/models/internal';
import { z } from 'zod';
import { type OptimizerSettings, stateNames } from '../optimizer.js';
import { progressSchema } from '../progress.js';
import { trainerSchema } from '../settings.js';

export const RECORD_FILE = 'checkpoint.json';
export const WEIGHTS_FILE = 'weights.safetensors';
/** It is the same in all of a job's checkpoints, and checks itself. A checkpoint is whole without it. */
export const TRAINED_ROWS_FILE = 'trained-rows.bin';
const OPTIMIZER_FILE = 'optimizer.safetensors';
const FORMAT = { format: 'millrace-checkpoint', version: 1 } as const;
/** Node reads and hashes no more than 2 GiB at once. */
const MOST_FILE_FLOATS = 500e6;

const envelopeSchema = z.object({
  format: z.literal(FORMAT.format),
  version: z.int(),
  sha256: z.string(),
  content: z.unknown(),
});

/** With neither checksums nor a sketch, the data is not known. */
const splitSchema = z
  .object({ checksums: z.array(z.string()).readonly(), sketch: sketchSchema.optional() })
  .default({ checksums: [] });

/** Parsing a job's identity with this leaves just what is stored. */
export const identitySchema = z.object({ train: splitSchema, val: splitSchema });
export type Identities = z.output<typeof identitySchema>;

const recordSchema = z.object({
  model: z.string(),
  saved_at: z.string(),
  settings: trainerSchema,
  progress: progressSchema,
  data: identitySchema,
  /** Validation rows that are not scored, as they were trained on. */
  left_out: z.int().min(0).default(0),
  notes: z.unknown().optional(),
});
export type CheckpointRecord = z.output<typeof recordSchema>;

const contentSchema = recordSchema.extend({
  updates: z.record(z.string(), z.int()),
  files: z.record(z.string(), z.string()),
});

export interface Checkpoint extends TrainingState {
  readonly path: string;
  readonly record: CheckpointRecord;
}

export class DamagedCheckpoint extends UserError {}

/** Refuses, before any work is done, a run whose checkpoint could not be read back. */
export function requireSavable(
  parameters: ReadonlyMap<string, { size: number }>,
  optimizer: OptimizerSettings,
): void {
  const count = sum([...parameters.values()].map(({ size }) => size));
  const most = MOST_FILE_FLOATS / Math.max(1, stateNames(optimizer).length);
  if (count <= most) return;
  throw new UserError(
    `The network has ${Math.round(count / 1e6)} million parameters. With this optimiser the limit is ${Math.floor(most / 1e6)} million, ` +
      'as each file of a checkpoint holds 2 GB. Train a smaller network.',
  );
}

const checksumOf = (parts: readonly Buffer[]): string =>
  parts.reduce((hash, part) => hash.update(part), createHash('sha256')).digest('hex');

/** `trainedRows` is a file to share with the checkpoint: as a link, where the disk has those. */
export async function writeCheckpoint(checkpoint: Checkpoint, trainedRows?: string): Promise<void> {
  const { path, record, step, weights, optimizer, metadata } = checkpoint;
  const files: Record<string, Buffer[]> = {
    [WEIGHTS_FILE]: safetensorsParts(weights, { ...metadata, model: record.model, step: String(step) }),
    [OPTIMIZER_FILE]: safetensorsParts(optimizer.tensors),
  };
  const checksums = Object.fromEntries(
    Object.entries(files).map(([name, parts]) => [name, checksumOf(parts)]),
  );
  const content = { ...record, updates: optimizer.updates, files: checksums };
  files[RECORD_FILE] = [
    Buffer.from(JSON.stringify({ ...FORMAT, sha256: sha256(JSON.stringify(content)), content }, null, 2)),
  ];
  const partial = partialPath(path);
  try {
    await mkdir(partial, { recursive: true });
    for (const [name, parts] of Object.entries(files))
      await writeFile(join(partial, name), parts, { flush: true });
    const shared = join(partial, TRAINED_ROWS_FILE);
    if (trainedRows) await link(trainedRows, shared).catch(() => copyFile(trainedRows, shared));
    await syncFolder(partial);
    await rename(partial, path);
  } catch (error) {
    await rm(partial, { recursive: true, force: true }).catch(() => {});
    throw atPath(error, path);
  }
  await syncFolder(dirname(path));
}

const damaged = (path: string, file: string, how: string): Error =>
  new DamagedCheckpoint(`${join(path, file)} ${how}.`);

async function read(path: string, file: string): Promise<Buffer> {
  const bytes = await unlessMissing(readFile(join(path, file)));
  if (!bytes) throw damaged(path, file, 'is missing');
  return bytes;
}

/** A checkpoint's record, with the checksums of its other files. */
export async function readRecord(path: string): Promise<z.output<typeof contentSchema>> {
  const envelope = envelopeSchema.safeParse(parseJson((await read(path, RECORD_FILE)).toString())).data;
  if (envelope && envelope.version > FORMAT.version) {
    throw new UserError(`${path} has format version ${envelope.version}, which needs a newer Millrace.`);
  }
  const isWhole = envelope?.sha256 === sha256(JSON.stringify(envelope?.content ?? null));
  const content = contentSchema.safeParse(envelope?.content).data;
  if (!isWhole || !content) throw damaged(path, RECORD_FILE, 'is damaged');
  return content;
}

export async function readCheckpoint(path: string): Promise<Checkpoint> {
  const { updates, files, ...record } = await readRecord(path);
  const arrays = [];
  for (const file of [WEIGHTS_FILE, OPTIMIZER_FILE]) {
    const bytes = await read(path, file);
    if (sha256(bytes) !== files[file]) throw damaged(path, file, 'is damaged: its checksum does not match');
    arrays.push(decodeSafetensors(bytes, file === OPTIMIZER_FILE));
  }
  return {
    path,
    record,
    step: record.progress.step,
    ...arrays[0],
    optimizer: { updates, tensors: arrays[1].weights },
  };
}
