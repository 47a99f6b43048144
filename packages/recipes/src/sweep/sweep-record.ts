// The file that marks a sweep's folder. It has what all the runs share, and their ranking once they have ended.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { UserError } from '@millrace/core';
import { MANIFEST_FILE, readJson, writeDurably } from '@millrace/core/internal';
import { isRun, SWEEP_FILE } from '@millrace/train/internal';
import { z } from 'zod';
import { type Ranking, rankingSchema } from './ranking.js';

const FORMAT = { format: 'millrace-sweep', version: 1 } as const;

const recordSchema = z.object({
  format: z.literal(FORMAT.format),
  version: z.literal(FORMAT.version),
  shared: z.record(z.string(), z.unknown()),
  ranking: rankingSchema.optional(),
});
type SweepRecord = z.infer<typeof recordSchema>;

export const isSweep = (folder: string): boolean => existsSync(join(folder, SWEEP_FILE));

async function readSweep(folder: string): Promise<SweepRecord> {
  const record = recordSchema.safeParse(await readJson(join(folder, SWEEP_FILE))).data;
  if (record) return record;
  throw new UserError(
    `${join(folder, SWEEP_FILE)} is damaged, or was not written by this version of Millrace. Move it away, or choose another folder.`,
  );
}

export async function storedRanking(folder: string): Promise<Ranking> {
  const { ranking } = await readSweep(folder);
  if (ranking) return ranking;
  throw new UserError(`${folder} is a sweep that has not ended. Run its command again to finish it.`);
}

export const writeSweep = (folder: string, shared: SweepRecord['shared'], ranking?: Ranking): Promise<void> =>
  writeDurably(join(folder, SWEEP_FILE), `${JSON.stringify({ ...FORMAT, shared, ranking }, null, 2)}\n`);

/** Runs that began with other settings or data must not be ranked beside new ones. */
export async function requireSweepPlace(folder: string, shared: SweepRecord['shared']): Promise<void> {
  if (isRun(folder) || existsSync(join(folder, MANIFEST_FILE)))
    throw new UserError(`${folder} is a ${isRun(folder) ? 'run' : 'shard set'}. Choose another --out.`);
  if (!isSweep(folder)) return;
  const [before, now] = [
    (await readSweep(folder)).shared,
    JSON.parse(JSON.stringify(shared)) as typeof shared,
  ];
  const changed = Object.keys({ ...before, ...now }).filter(
    (key) => !isDeepStrictEqual(before[key], now[key]),
  );
  if (changed.length > 0)
    throw new UserError(
      `${folder} holds a sweep that differs in ${changed.join(', ')}. Only --vary, --draws and the seeds can change; choose another --out.`,
    );
}
