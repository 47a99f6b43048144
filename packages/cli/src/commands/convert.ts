import { existsSync } from 'node:fs';
import { convert, describeConversion } from '@millrace/recipes/data';
import type { Command } from 'commander';
import { KINDS } from '../catalog.js';
import { MODULE } from '../flag-values.js';
import { namesOf } from '../listing.js';
import { kindIn } from '../modules.js';
import { refuseOthersFlags } from '../own-flags.js';
import { TERMINAL } from '../progress.js';
import { asRank } from '../ranks.js';
import { printResult, say } from '../terminal.js';

export async function run(
  first: string | undefined,
  rest: string[],
  { json, ...flags }: { json?: boolean },
  command: Command,
): Promise<void> {
  const names = namesOf(KINDS);
  // The kind may be left out, as in `nx run ingest:convert logs/`.
  const own = MODULE.test(first ?? '') ? await kindIn(first ?? '') : undefined;
  const isInput =
    !own && first !== undefined && !names.includes(first) && (existsSync(first) || /\W/.test(first));
  const [kind, inputs] = isInput ? [names[0], [first, ...rest]] : [own?.name ?? first ?? names[0], rest];
  if (own || names.includes(kind)) refuseOthersFlags(command, kind);
  if (isInput) say(`No kind was given, so this reads ${kind}. The kinds are ${names.join(', ')}.`);
  const result = await asRank((ranks, signal) =>
    convert(own ?? kind, { ...flags, inputs, ranks, signal, log: TERMINAL }),
  );
  const { out, manifest, converted, reused } = result;
  printResult(
    { json },
    { out, rows: manifest.rows, skipped: manifest.skipped, converted, reused },
    describeConversion(result),
  );
}
