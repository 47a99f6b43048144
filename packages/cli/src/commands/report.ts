import { claimOutput, report } from '@millrace/recipes/runs';
import { interruptible } from '../interrupt.js';
import { recipesIn } from '../modules.js';
import { TERMINAL } from '../progress.js';
import { printResult } from '../terminal.js';

export async function run(
  paths: string[],
  flags: { out: string; model?: string[]; replace?: boolean; json?: boolean },
): Promise<void> {
  const file = await claimOutput(flags.out, { command: 'report', replace: flags.replace });
  const recipes = (await Promise.all((flags.model ?? []).map(recipesIn))).flat();
  const page = await report(paths, { recipes, log: TERMINAL });
  await interruptible((signal) => file.write(page, signal));
  printResult(flags, { out: flags.out }, `Wrote ${flags.out}.`);
}
