import { existsSync } from 'node:fs';
import { UserError } from '@millrace/core';
import { listCheckpoints } from '@millrace/train/internal';
import { hasSample } from './catalog.js';
import { defaultRun, defaultShards } from './default-folders.js';
import type { Recipe } from './recipe.js';

const hasCheckpoints = async (run: string): Promise<boolean> => (await listCheckpoints(run)).length > 0;

/** The run that `fit` made when it was given no folder. `undefined` if the one on the sample has yet to be trained. */
export async function findDefaultRun(recipe: Recipe, data?: string): Promise<string | undefined> {
  const { name, kinds } = recipe;
  const [own, onSample] = [defaultRun(name, false), defaultRun(name, true)];
  if (await hasCheckpoints(own)) return own;
  if (data !== undefined || !hasSample(recipe))
    throw new UserError(
      `There is no run in ${own}. Name the weights to evaluate${data === undefined ? '' : ` on ${data}`}, or train them first.`,
    );
  return (await hasCheckpoints(onSample)) && existsSync(defaultShards(kinds[0], true)) ? onSample : undefined;
}
