// One checkpoint: a folder of weights, optimiser state and a JSON record with every checksum. It is written
// under another name and renamed when all of it is on disk.
import { copyFile, link, mkdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { UserError } from '@millrace/core';
import {
  parseJson,
  publishDurably,
  sha256,
  sha256OfFile,
  sketchSchema,
  syncFolder,
  unlessMissing,
} from '@millrace/core/internal';
import type { TrainingState } from '@millrace/models';
import { heldIfSmall, openSafetensors, safetensorsPieces, StoredFile } from '@millrace/models/internal';
import { z } from 'zod';
import { progressSchema } from '../progress.js';
import { trainerSchema } from '../settings.js';

export const RECORD_FILE = 'checkpoint.json';
export const WEIGHTS_FILE = 'weights.safetensors';
/** It is the same in all of a job's checkpoints, and checks itself. A checkpoint is whole without it. */
export const TRAINED_ROWS_FILE = 'trained-rows.bin';
const OPTIMIZER_FILE = 'optimizer.safetensors';
const FORMAT = { format: 'millrace-checkpoint', version: 1 } as const;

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

/** `trainedRows` is a file to share with the checkpoint: as a link, where the disk has those. */
export async function writeCheckpoint(checkpoint: Checkpoint, trainedRows?: string): Promise<void> {
  const { path, record, step, weights, optimizer, metadata } = checkpoint;
  const files: Record<string, Buffer[]> = {
    [WEIGHTS_FILE]: [...safetensorsPieces(weights, { ...metadata, model: record.model, step: String(step) })],
    [OPTIMIZER_FILE]: [...safetensorsPieces(optimizer.tensors)],
  };
  const checksums = Object.fromEntries(
    Object.entries(files).map(([name, parts]) => [name, sha256(...parts)]),
  );
  const content = { ...record, updates: optimizer.updates, files: checksums };
  files[RECORD_FILE] = [
    Buffer.from(JSON.stringify({ ...FORMAT, sha256: sha256(JSON.stringify(content)), content }, null, 2)),
  ];
  await publishDurably(path, async (partial) => {
    await mkdir(partial, { recursive: true });
    for (const [name, parts] of Object.entries(files))
      await writeFile(join(partial, name), parts, { flush: true });
    const shared = join(partial, TRAINED_ROWS_FILE);
    if (trainedRows) await link(trainedRows, shared).catch(() => copyFile(trainedRows, shared));
    await syncFolder(partial);
  });
}

const damaged = (path: string, file: string, how: string): Error =>
  new DamagedCheckpoint(`${join(path, file)} ${how}.`);

async function read<T>(path: string, file: string, reader: (file: string) => Promise<T>): Promise<T> {
  const content = await unlessMissing(reader(join(path, file)));
  if (content === undefined) throw damaged(path, file, 'is missing');
  return content;
}

/** A checkpoint's record, with the checksums of its other files. */
export async function readRecord(path: string): Promise<z.output<typeof contentSchema>> {
  const envelope = envelopeSchema.safeParse(
    parseJson(await read(path, RECORD_FILE, (file) => readFile(file, 'utf8'))),
  ).data;
  if (envelope && envelope.version > FORMAT.version) {
    throw new UserError(`${path} has format version ${envelope.version}, which needs a newer Millrace.`);
  }
  const isWhole = envelope?.sha256 === sha256(JSON.stringify(envelope?.content ?? null));
  const content = contentSchema.safeParse(envelope?.content).data;
  if (!isWhole || !content) throw damaged(path, RECORD_FILE, 'is damaged');
  return content;
}

/** Weights or optimiser state of over 256 MB are read as they are used, so the folder must stay. */
export async function readCheckpoint(path: string): Promise<Checkpoint> {
  const { updates, files, ...record } = await readRecord(path);
  const arraysIn = (name: string): Promise<Pick<Checkpoint, 'weights' | 'metadata'>> =>
    read(path, name, async (file) => {
      if ((await sha256OfFile(file)) !== files[name])
        throw damaged(path, name, 'is damaged: its checksum does not match');
      const { weights, metadata } = openSafetensors(new StoredFile(file), true);
      return { weights: heldIfSmall(weights), metadata };
    });
  return {
    path,
    record,
    step: record.progress.step,
    ...(await arraysIn(WEIGHTS_FILE)),
    optimizer: { updates, tensors: (await arraysIn(OPTIMIZER_FILE)).weights },
  };
}
