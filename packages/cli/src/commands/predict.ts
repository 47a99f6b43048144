import { existsSync } from 'node:fs';
import type { Command } from 'commander';
import { refuseToReplace } from '../output-file.js';
import { refuseOthersFlags } from '../own-flags.js';
import { printEither } from '../terminal.js';
import { type NetworkFlags, withModel, withNetwork } from '../weights/network.js';
import { openWeights } from '../weights/open.js';

async function filesOf(inputs: readonly string[]): Promise<string[]> {
  const { listFiles } = await import('@millrace/ingest/internal');
  return (await listFiles(inputs)).map(({ path }) => path);
}

export async function run(
  path: string,
  inputs: string[],
  flags: NetworkFlags & { out?: string; best?: boolean; json?: boolean },
  command: Command,
): Promise<void> {
  const known = await withModel(await openWeights(path, flags.best));
  refuseOthersFlags(command, known.entry.name);
  if (flags.out !== undefined && existsSync(flags.out))
    await refuseToReplace(flags.out, [path, ...(await filesOf(inputs))]);
  const predictions = await known.entry.predictions();
  const { json, text } = await withNetwork(known, flags, (network, settings) =>
    predictions.predict(network, { ...flags, inputs }, settings),
  );
  printEither(flags, json, text);
}
