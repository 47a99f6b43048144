import { exportWeights } from '@millrace/recipes/runs';
import { interruptible } from '../interrupt.js';
import { openWithRecipe, type WeightsFlags } from '../models.js';
import { TERMINAL } from '../progress.js';
import { printResult } from '../terminal.js';

export async function run(
  path: string,
  flags: WeightsFlags & { format: string; out: string },
): Promise<void> {
  const { recipe, weights } = await openWithRecipe(path, flags);
  const { steps, files, companion } = await interruptible((signal) =>
    exportWeights(recipe, { ...flags, weights, signal, log: TERMINAL }),
  );
  const { out, format } = flags;
  printResult(flags, { out, format, steps, files }, `Wrote ${files.concat(companion ?? []).join(', ')}.`);
}
