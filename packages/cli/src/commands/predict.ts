import { setFlagsFromString } from 'node:v8';
import { claimOutput, filesRead, loadModel, type OutputFile } from '@millrace/recipes/runs';
import type { Command } from 'commander';
import { MODELS } from '../catalog.js';
import { interruptible } from '../interrupt.js';
import { openWithRecipe, type WeightsFlags } from '../models.js';
import { refuseOthersFlags } from '../own-flags.js';
import { TERMINAL } from '../progress.js';
import { printEither, printStream } from '../terminal.js';

export async function run(
  path: string,
  inputs: string[],
  flags: WeightsFlags & { out?: string; replace?: boolean },
  command: Command,
): Promise<void> {
  // What a batch leaves behind is collected early, or the heap would grow to several times what is in use.
  setFlagsFromString('--heap-growing-percent=30');
  const { recipe, weights } = await openWithRecipe(path, flags);
  refuseOthersFlags(command, recipe.name);
  const claim = { command: 'predict', replace: flags.replace, inputs: () => filesRead(path, inputs) };
  const file = flags.out === undefined ? undefined : await claimOutput(flags.out, claim);
  // A signal then removes the partial file, which may be large.
  const out: OutputFile | undefined = file && {
    path: file.path,
    write: (content) => interruptible((signal) => file.write(content, signal)),
  };
  const listing = MODELS.find(({ name }) => name === recipe.name);
  if (!listing)
    command.error(
      `Error: predict is for the built-in models. In a program, loadModel gives you ${recipe.name}'s network.`,
    );
  const presenter = await listing.presenter();
  const model = await loadModel(recipe, { ...flags, weights, log: TERMINAL });
  try {
    const result = await presenter.present(model, { ...flags, inputs, out });
    if ('json' in result) printEither(flags, result.json, result.text);
    else await printStream(result);
  } finally {
    model.dispose();
  }
}
