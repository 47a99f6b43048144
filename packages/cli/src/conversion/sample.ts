// Simulated raw files, and the built-in sample that stands in where a command is given no input.
import { existsSync } from 'node:fs';
import { rename, rm } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { toPull, UserError } from '@millrace/core';
import { findUser, JOURNAL_FOLDER, partialPath, readManifest, rowsName } from '@millrace/core/internal';
import type { ConvertOptions } from '@millrace/ingest';
import type { SampleOptions } from '@millrace/ingest/internal';
import type { KindEntry } from '../kind-entry.js';
import { Progress } from '../progress.js';
import { count, say } from '../terminal.js';
import { type Converted, convertWithProgress } from './convert.js';

/** Inside the sample's shard set, for its raw files. */
const SAMPLE_FOLDER = '.simulated';

export const sampleUnit = (kind: KindEntry): string => kind.sampleUnit ?? rowsName(kind.name);

export async function sampleWithProgress(
  kind: KindEntry,
  request: SampleOptions,
  signal: AbortSignal,
): Promise<void> {
  const progress = new Progress('simulate');
  try {
    for await (const done of toPull(kind.sample(request), signal))
      progress.update(
        done,
        request.count,
        () => `${count(done)} of ${count(request.count)} ${sampleUnit(kind)}`,
      );
  } finally {
    progress.clear();
  }
  signal.throwIfAborted();
}

/** Simulates the built-in sample and converts it. A whole one from before is used again. */
export async function convertSample(
  kind: KindEntry,
  request: Omit<ConvertOptions, 'inputs'>,
  signal: AbortSignal,
): Promise<Converted> {
  const { out, threads } = request;
  const raw = join(out, SAMPLE_FOLDER);
  const earlier = await readManifest(out).catch(() => undefined);
  const holdsOtherData = earlier
    ? earlier.kind !== kind.name || !earlier.inputs.train.some((input) => basename(input) === SAMPLE_FOLDER)
    : existsSync(join(out, JOURNAL_FOLDER)) && !existsSync(raw);
  if (holdsOtherData && (!request.replace || (await findUser(out)))) {
    throw new UserError(
      `No input was given, and the built-in sample would replace the data in ${out}. Name the input${earlier ? ', or add --replace once no run uses that set' : ''}.`,
    );
  }
  say(
    `No input was given, so this uses a built-in sample of ${count(kind.sampleCount)} simulated ${sampleUnit(kind)}.`,
  );
  if (!earlier || holdsOtherData || !existsSync(raw)) {
    for (const folder of [raw, partialPath(raw)]) await rm(folder, { recursive: true, force: true });
    await sampleWithProgress(kind, { out: partialPath(raw), count: kind.sampleCount, threads }, signal);
    await rename(partialPath(raw), raw);
  }
  return convertWithProgress(kind, { ...kind.sampleFlags, ...request, inputs: [raw], replace: true }, signal);
}
