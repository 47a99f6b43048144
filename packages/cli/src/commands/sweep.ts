import { rankingTable, sweep, type SweepOptions } from '@millrace/recipes/runs';
import { recipeFor } from '../models.js';
import { TERMINAL } from '../progress.js';
import { asRank } from '../ranks.js';
import { printResult, table } from '../terminal.js';

export async function run(model: string, flags: SweepOptions & { readonly json?: boolean }): Promise<void> {
  const loader = { module: new URL('../models.js', import.meta.url).href, name: recipeFor.name, model };
  const swept = await asRank(async (ranks, signal) =>
    sweep(await recipeFor(model), { ...flags, loader, ranks, signal, log: TERMINAL }),
  );
  const cells = rankingTable(swept);
  printResult(flags, swept, [
    table(cells, 1 + Object.keys(swept.rows[0].settings).length),
    '',
    `The best run of the first settings is ${swept.best}.`,
  ]);
}
