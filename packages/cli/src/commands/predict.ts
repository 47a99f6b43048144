import { setFlagsFromString } from 'node:v8';
import type { Command } from 'commander';
import { claimOutput, filesOfWeights } from '../output-file.js';
import { refuseOthersFlags } from '../own-flags.js';
import { printEither, printStream } from '../terminal.js';
import { type NetworkFlags, withModel, withNetwork } from '../weights/network.js';
import { openWeights } from '../weights/open.js';

async function* filesRead(weights: string, inputs: readonly string[]): AsyncGenerator<string> {
  yield* filesOfWeights(weights);
  const { filesInTurn } = await import('@millrace/ingest/internal');
  for (const { path } of await filesInTurn(inputs)) yield path;
}

export async function run(
  path: string,
  inputs: string[],
  flags: NetworkFlags & { out?: string; replace?: boolean; last?: boolean; best?: boolean; json?: boolean },
  command: Command,
): Promise<void> {
  // What a batch leaves behind is collected early, or the heap would grow to several times what is in use.
  setFlagsFromString('--heap-growing-percent=30');
  const known = await withModel(await openWeights(path, flags));
  refuseOthersFlags(command, known.entry.name);
  const claim = {
    command: 'predict',
    replace: flags.replace,
    inputs: () => filesRead(path, inputs),
  };
  const out = flags.out === undefined ? undefined : await claimOutput(flags.out, claim);
  const predictions = await known.entry.predictions();
  await withNetwork(known, { ...flags, use: 'predict' }, async (network, settings) => {
    const prediction = await predictions.predict(
      network,
      { ...flags, inputs, out, stored: known.state.metadata },
      settings,
    );
    if ('json' in prediction) printEither(flags, prediction.json, prediction.text);
    else await printStream(prediction);
  });
}
