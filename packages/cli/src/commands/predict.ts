import { setFlagsFromString } from 'node:v8';
import { claimOutput, filesRead, loadModel, type OutputFile } from '@millrace/recipes/runs';
import type { Command } from 'commander';
import { MODELS } from '../catalog.js';
import { interruptible } from '../interrupt.js';
import { openWithRecipe, type WeightsFlags } from '../models.js';
import { refuseOthersFlags } from '../own-flags.js';
import { TERMINAL } from '../progress.js';
import { printEither, printStream } from '../terminal.js';

const OWN_MODELS = 'To apply it, get its network from loadModel in a program of your own.';

export async function run(
  path: string,
  inputs: string[],
  flags: WeightsFlags & { out?: string; replace?: boolean },
  command: Command,
): Promise<void> {
  // What a batch leaves behind is collected early, or the heap would grow to several times what is in use.
  setFlagsFromString('--heap-growing-percent=30');
  const { recipe, weights } = await openWithRecipe(path, flags, OWN_MODELS);
  refuseOthersFlags(command, recipe.name);
  const claim = { command: 'predict', replace: flags.replace, inputs: () => filesRead(path, inputs) };
  const file = flags.out === undefined ? undefined : await claimOutput(flags.out, claim);
  // A signal then removes the partial file, which may be large.
  const out: OutputFile | undefined = file && {
    path: file.path,
    write: (content) => interruptible((signal) => file.write(content, signal)),
  };
  const presenter = await MODELS.filter(({ name }) => name === recipe.name)[0].presenter();
  const model = await loadModel(recipe, { ...flags, weights, log: TERMINAL }, { onlyPredicts: true });
  try {
    const result = await presenter.present(model, { ...flags, inputs, out });
    if ('json' in result) printEither(flags, result.json, result.text);
    else await printStream(result);
  } finally {
    model.dispose();
  }
}
