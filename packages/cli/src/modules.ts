// Kinds and recipes from a module that is named on the command line. No stored file ever names one.
import { existsSync } from 'node:fs';
import nodeModule from 'node:module';
import { pathToFileURL } from 'node:url';
import { type Kind, UserError } from '@millrace/core';
import type { Recipe } from '@millrace/recipes';
import { MODULE } from './flag-values.js';
import { resolve } from './module-resolver.js';

let isResolving = false;

function shareOurPackages(): void {
  if (isResolving) return;
  isResolving = true;
  // Node 20 has only `register`, which later versions deprecate.
  const { registerHooks } = nodeModule as { registerHooks?: (hooks: object) => void };
  if (registerHooks) registerHooks({ resolve });
  else nodeModule.register('./module-resolver.js', import.meta.url);
}

const has = (value: unknown, ...keys: string[]): boolean =>
  typeof value === 'object' && value !== null && keys.every((key) => key in value);
const isRecipe = (value: unknown): value is Recipe => has(value, 'name', 'kinds', 'prepare');
const isKind = (value: unknown): value is Kind => has(value, 'name', 'columns', 'toArrow');

/** `given` is a path, with `#NAME` after it to choose among several. */
async function exportedBy<T extends { name: string }>(
  given: string,
  what: string,
  among: (exported: unknown[]) => T[],
): Promise<T[]> {
  const [, path, name] = MODULE.exec(given) ?? [];
  if (!path) throw new UserError(`${given} is not a module. Name a file such as ./my-recipe.js.`);
  if (!existsSync(path)) throw new UserError(`${path}: there is no such module.`);
  shareOurPackages();
  const exported = (await import(pathToFileURL(path).href).catch((error: unknown) => {
    if (error instanceof UserError) throw new UserError(`${path}: ${error.message}`);
    throw new UserError(`${path} cannot be loaded: ${String(error)}. "node ${path}" shows where.`);
  })) as object;
  const found = [...new Set(among(Object.values(exported)))].filter((one) => !name || one.name === name);
  if (found.length > 0) return found;
  const maker = what === 'kind' ? 'defineKind' : 'defineRecipe';
  throw new UserError(
    `${path} exports no ${what}${name ? ` named ${name}` : ''}. Export what ${maker} returns.`,
  );
}

function onlyOne<T extends { name: string }>(given: string, found: readonly T[]): T {
  if (found.length === 1) return found[0];
  const names = found.map(({ name }) => name);
  throw new UserError(`${given} exports ${names.join(' and ')}. Choose one, as in ${given}#${names[0]}.`);
}

export const recipesIn = (given: string): Promise<Recipe[]> =>
  exportedBy(given, 'recipe', (exported) => exported.filter(isRecipe));

export const recipeIn = async (given: string): Promise<Recipe> => onlyOne(given, await recipesIn(given));

/** A recipe's kind counts too. */
export async function kindIn(given: string): Promise<Kind> {
  const kindsAmong = (exported: unknown[]): Kind[] =>
    exported.map((value) => (isRecipe(value) ? value.ownKind : value)).filter(isKind);
  return onlyOne(given, await exportedBy(given, 'kind', kindsAmong));
}
