// NumPy's .npz, a zip of .npy files, once it is unpacked.
import { UserError } from '@millrace/core';
import { startOf } from '../inputs/content.js';
import { chooseArray, type ColumnChoice } from './named-arrays.js';
import { MOST_HEADER_BYTES, npyIds, openNpy } from './npy.js';
import type { Vectors } from './vectors.js';

/** `arrays` has each one's path by its name. */
export async function openNpz(
  name: string,
  arrays: ReadonlyMap<string, string>,
  choice: ColumnChoice,
): Promise<Vectors> {
  const [ids, matrices] = [new Map<string, NonNullable<ReturnType<typeof npyIds>>>(), [] as string[]];
  for (const [array, path] of arrays) {
    const start = await startOf(path, MOST_HEADER_BYTES);
    const list = npyIds({ path, name: `${name}/${array}` }, start);
    if (list) ids.set(array, list);
    else if (!/'shape'\s*:\s*\(\s*\)/.test(start.toString('latin1'))) matrices.push(array);
  }
  const chosen = chooseArray(name, matrices, choice, 'arrays of numbers');
  if (chosen === undefined) throw new UserError(`${name} holds no array of vectors.`);
  const path = arrays.get(chosen) as string;
  const vectors = await openNpy({ path, name: `${name}/${chosen}` }, await startOf(path, MOST_HEADER_BYTES));
  const fitting = [...ids].filter(([, { rows }]) => rows === vectors.rows);
  return {
    ...vectors,
    name,
    taken: `"${chosen}"`,
    ids: new Map(fitting.map(([array, { read }]) => [array, read])),
  };
}
