// Folders of well-known layouts, in which most tables hold something other than edges.
import { basename, dirname, join, sep } from 'node:path';
import { UserError } from '@millrace/core';
import { readDelimited, type TextSource } from '../inputs/delimited.js';
import { isOpenKe } from './headerless.js';

/** OGB counts each graph's edges on a row of this file, and numbers each one's nodes from 0. */
export async function requireOneGraph(table: TextSource): Promise<void> {
  if (!/^num-edge-list\.csv(\.gz|\.zstd?)?$/.test(basename(table.source))) return;
  for await (const { rows } of readDelimited(table))
    if (rows.length > 1)
      throw new UserError(`${table.source} shows an OGB set of several graphs, and Decagon learns one.`);
}

/** For each of the tables that such a layout shows to hold no edges of its own, the reason. */
export function otherTablesOf(sources: readonly string[]): Map<string, string> {
  const all = new Set(sources);
  const beside = (source: string, name: string): string | undefined =>
    [name, `${name}.gz`, `${name}.zst`]
      .map((other) => join(dirname(source), other))
      .find((path) => all.has(path));
  const others = new Map<string, string>();
  const openKe = new Set(sources.filter(isOpenKe).map(dirname));
  for (const source of sources)
    if (openKe.has(dirname(source)) && !isOpenKe(source))
      others.set(source, "OpenKE's triples are in train2id.txt, valid2id.txt and test2id.txt");

  const ogb = sources.filter(
    (source) => /^edge\.csv(\.gz|\.zstd?)?$/.test(basename(source)) && beside(source, 'num-edge-list.csv'),
  );
  if (ogb.length === 0) return others;
  const [edges] = ogb;
  if (ogb.length > 1 || beside(edges, 'edge_reltype.csv'))
    throw new UserError(
      `${edges} is part of an OGB graph with several relations, which other files tell apart. ` +
        'Save its edges with a column of relations, or describe it in a config file.',
    );
  const root = dirname(dirname(edges));
  for (const source of sources)
    if (source !== edges && (root === '.' || source.startsWith(root + sep)))
      others.set(source, `OGB's edges are in ${basename(edges)}`);
  return others;
}
