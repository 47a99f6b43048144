// Simulated raw files, and the built-in sample that stands in where a command is given no input.
import { existsSync } from 'node:fs';
import { rename, rm } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { toPull, UserError } from '@millrace/core';
import { findUser, JOURNAL_FOLDER, partialPath, readManifest } from '@millrace/core/internal';
import type { ConvertOptions, SampleOptions } from '@millrace/ingest';
import type { Log } from '../log.js';
import { count } from '../numbers.js';
import { type Converted, convertWithProgress } from './convert.js';
import type { Converter, Simulator } from './converters.js';

/** Inside the sample's shard set, for its raw files. */
const SAMPLE_FOLDER = '.simulated';

export function simulatorOf({ name, sample }: Converter): Simulator {
  if (sample) return sample;
  throw new UserError(`There is no built-in sample of ${name}. Name the input.`);
}

export async function sampleWithProgress(
  sample: Simulator,
  request: SampleOptions,
  signal: AbortSignal,
  log: Log,
): Promise<void> {
  const progress = log.progress?.('simulate');
  try {
    for await (const done of toPull(sample.write(request), signal))
      progress?.update(done, request.count, () => `${count(done)} of ${count(request.count)} ${sample.unit}`);
  } finally {
    progress?.clear();
  }
  signal.throwIfAborted();
}

/** Simulates the built-in sample and converts it. A whole one from before is used again. */
export async function convertSample(
  kind: Converter,
  request: Omit<ConvertOptions, 'inputs'>,
  signal: AbortSignal,
  log: Log,
): Promise<Converted> {
  const { out, threads } = request;
  const sample = simulatorOf(kind);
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
  log.info(
    `No input was given, so this uses a built-in sample of ${count(sample.count)} simulated ${sample.unit}.`,
  );
  const isNew = !earlier || holdsOtherData || !existsSync(raw);
  if (isNew) {
    for (const folder of [raw, partialPath(raw)]) await rm(folder, { recursive: true, force: true });
    await sampleWithProgress(sample, { out: partialPath(raw), count: sample.count, threads }, signal, log);
    await rename(partialPath(raw), raw);
  }
  return convertWithProgress(
    kind,
    { ...sample.options, ...request, inputs: [raw], replace: isNew || request.replace },
    signal,
    log,
  );
}
