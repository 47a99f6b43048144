import { type Split, UserError } from '@millrace/core';
import { evaluate, findDefaultRun } from '@millrace/recipes/runs';
import { metricsTable, resultOf } from '../metrics-table.js';
import { openWithRecipe, recipeFor, type WeightsFlags } from '../models.js';
import { TERMINAL } from '../progress.js';
import { printEither, say } from '../terminal.js';
import { trainModel } from './train.js';

interface Flags extends WeightsFlags {
  readonly split: Split | 'all';
  readonly data?: string;
  readonly device?: string;
  readonly threads?: number;
}

async function defaultRun({ model, data, device, threads }: Flags): Promise<string> {
  if (model === undefined)
    throw new UserError('Name the weights to evaluate: a run, a checkpoint or a file.');
  const recipe = await recipeFor(model);
  const found = await findDefaultRun(recipe, data);
  if (found) return found;
  say(`There is nothing to evaluate yet, so this runs "millrace train ${model}" first.`);
  await trainModel(model, { device, threads, config: false });
  return (await findDefaultRun(recipe)) as string;
}

export async function run(given: string | undefined, flags: Flags): Promise<void> {
  const path = given ?? (await defaultRun(flags));
  if (given === undefined) say(`No weights were given, so this evaluates ${path}.`);
  const { recipe, weights } = await openWithRecipe(path, flags);
  const scored = await evaluate(recipe, { ...flags, weights, log: TERMINAL });
  printEither(flags, resultOf(scored), () => metricsTable(scored.metrics, flags.split, true));
}
