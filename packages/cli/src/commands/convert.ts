import { existsSync } from 'node:fs';
import { UserError } from '@millrace/core';
import type { ConvertOptions } from '@millrace/ingest';
import { shareConversion } from '@millrace/ingest/internal';
import type { Command } from 'commander';
import { KINDS } from '../catalog.js';
import { convertWithProgress, describeConversion } from '../conversion/convert.js';
import { convertSample } from '../conversion/sample.js';
import { defaultShards } from '../default-folders.js';
import { namesOf } from '../listing.js';
import { kindNamed } from '../look-up.js';
import { refuseOthersFlags } from '../own-flags.js';
import { asRank } from '../ranks.js';
import { printResult, say, warn } from '../terminal.js';

type Flags = Partial<Omit<ConvertOptions, 'inputs'>> & { json?: boolean };

export async function run(
  first: string | undefined,
  rest: string[],
  { json, ...flags }: Flags,
  command: Command,
): Promise<void> {
  // The kind may be left out, as in `nx run ingest:convert logs/`.
  const isInput =
    first !== undefined &&
    !KINDS.some(({ name }) => name === first) &&
    (existsSync(first) || /\W/.test(first));
  const kind = await (first === undefined || isInput ? KINDS[0] : kindNamed(first)).load();
  refuseOthersFlags(command, kind.name);
  const inputs = isInput ? [first, ...rest] : rest;
  const usesSample = inputs.length === 0;
  if (usesSample && (flags.val ?? flags.test)) {
    throw new UserError(
      'There are no training inputs. Put them before --val and --test, which take all that follows.',
    );
  }
  if (flags.val && flags.valShare !== undefined) throw new UserError('Give --val or --val-share, not both.');
  if (isInput)
    say(`No kind was given, so this reads ${kind.name}. The kinds are ${namesOf(KINDS).join(', ')}.`);
  const out = flags.out ?? defaultShards(kind.name, usesSample);
  const result = await asRank((ranks, asked) =>
    shareConversion(ranks, { threads: flags.threads, signal: asked }, (shared, signal) =>
      usesSample
        ? convertSample(kind, { ...flags, ...shared, out }, signal)
        : convertWithProgress(kind, { ...flags, ...shared, out, inputs }, signal),
    ),
  );
  const { manifest, converted, reused } = result;
  if (manifest.rows.val === 0)
    warn('There is no validation data, so this set can be evaluated but not trained on.');
  printResult(
    { json },
    { out, rows: manifest.rows, skipped: manifest.skipped, converted, reused },
    describeConversion(result, out),
  );
}
