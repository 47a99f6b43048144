// The built-in recipes. Each is loaded only when it is needed.
import { UserError } from '@millrace/core';
import type { Recipe } from './recipe.js';

const BUILT_IN: Readonly<Record<string, () => Promise<Recipe>>> = {
  grp: async () => (await import('./grp/recipe.js')).grp,
  llama: async () => (await import('./llama/recipe.js')).llama,
  decagon: async () => (await import('./decagon/recipe.js')).decagon,
  embedding: async () => (await import('./embedding/recipe.js')).embedding,
  classifier: async () => (await import('./classifier/recipe.js')).classifier,
};

export const RECIPE_NAMES: readonly string[] = Object.keys(BUILT_IN);

/** Only a built-in recipe has a simulated sample to stand in for its data. */
export const hasSample = ({ name }: Pick<Recipe, 'name'>): boolean => RECIPE_NAMES.includes(name);

export async function recipeNamed(name: string): Promise<Recipe> {
  if (RECIPE_NAMES.includes(name)) return BUILT_IN[name]();
  throw new UserError(
    `"${name}" is not a model. Choose from: ${RECIPE_NAMES.join(', ')}, or name a module such as ./my-recipe.js.`,
  );
}
