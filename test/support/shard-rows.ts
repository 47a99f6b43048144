import { openShards } from '@millrace/core';

/** A split's rows as text, read through Arrow's own getters. */
export async function rowsOf(folder, split, columns) {
  const rows = [];
  for (const group of (await openShards(folder)).split(split).rowGroups)
    for (const row of await group.read(columns)) rows.push(JSON.stringify(row));
  return rows;
}

/** How many rows of `folder`'s validation split are in the training split of any of the `trained` sets. */
export async function sharedRows(folder, trained, columns) {
  const seen = new Set((await Promise.all(trained.map((set) => rowsOf(set, 'train', columns)))).flat());
  return (await rowsOf(folder, 'val', columns)).filter((row) => seen.has(row)).length;
}
