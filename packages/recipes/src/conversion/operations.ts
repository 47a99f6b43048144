// What `millrace convert` and `millrace sample` do.
import { type Kind, type Ranks, UserError } from '@millrace/core';
import { ALONE } from '@millrace/core/internal';
import type { ConvertOptions } from '@millrace/ingest';
import { defaultShards } from '../default-folders.js';
import { type Log, SILENT } from '../log.js';
import { type Converted, converterOf, convertWithProgress } from './convert.js';
import { convertSample, sampleWithProgress, simulatorOf } from './sample.js';
import { placeSimulatedFiles } from './sample-files.js';

interface Task {
  readonly signal?: AbortSignal;
  readonly log?: Log;
  /** The kind's own flags, by their camel-case names. */
  readonly [option: string]: unknown;
}

/** With no inputs, it converts the kind's built-in sample. */
export async function convert<Row>(
  kind: string | Kind<Row>,
  options: Partial<ConvertOptions> & Task & { readonly ranks?: Ranks } = {},
): Promise<Converted> {
  const {
    inputs = [],
    ranks = ALONE,
    signal = new AbortController().signal,
    log = SILENT,
    ...given
  } = options;
  const converter = await converterOf(kind as string | Kind);
  const usesSample = inputs.length === 0;
  if (usesSample && (given.val ?? given.test))
    throw new UserError(
      'There are no training inputs. Put them before --val and --test, which take all that follows.',
    );
  if (usesSample && given.players === 3)
    throw new UserError(
      'The built-in sample has four players. Name the logs, or make some with "millrace sample games --players 3".',
    );
  if (given.val && given.valShare !== undefined) throw new UserError('Give --val or --val-share, not both.');
  const out = given.out ?? defaultShards(converter.name, usesSample);
  const { shareConversion } = await import('@millrace/ingest');
  const converted = await shareConversion(ranks, { threads: given.threads, signal }, (shared, stop) =>
    usesSample
      ? convertSample(converter, { ...given, ...shared, out }, stop, log)
      : convertWithProgress(converter, { ...given, ...shared, out, inputs }, stop, log),
  );
  if (converted.manifest.rows.val === 0)
    log.warn('There is no validation data, so this set can be evaluated but not trained on.');
  return converted;
}

/** Writes simulated raw files, and says how many of what. */
export async function sample(
  kind: string,
  options: Task & { readonly out: string; readonly count?: number; readonly replace?: boolean },
): Promise<{ count: number; unit: string }> {
  const simulator = simulatorOf(await converterOf(kind));
  const { count = simulator.count, signal = new AbortController().signal, log = SILENT, ...given } = options;
  await placeSimulatedFiles(given, (out) =>
    sampleWithProgress(simulator, { ...given, count, out }, signal, log),
  );
  return { count, unit: simulator.unit };
}
