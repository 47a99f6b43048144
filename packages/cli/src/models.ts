// From a model's name or module on the command line to its recipe.
import { openWeights, type Recipe, recipeNamed, recipeOf } from '@millrace/recipes/runs';
import { MODULE } from './flag-values.js';
import { recipeIn } from './modules.js';
import { TERMINAL } from './progress.js';

export interface WeightsFlags {
  readonly model?: string;
  readonly best?: boolean;
  readonly last?: boolean;
  readonly json?: boolean;
}

export const recipeFor = (model: string): Promise<Recipe> =>
  MODULE.test(model) ? recipeIn(model) : recipeNamed(model);

/** Without --model, the weights say which built-in model they are. */
export async function openWithRecipe(
  path: string,
  flags: WeightsFlags,
  advice?: string,
): Promise<{ recipe: Recipe; weights: Awaited<ReturnType<typeof openWeights>> }> {
  const named = flags.model === undefined ? undefined : await recipeFor(flags.model);
  const weights = await openWeights(path, { ...flags, log: TERMINAL });
  return { weights, recipe: named ?? (await recipeOf(weights, [], advice)) };
}
