// What to do with each file: recognised from its name and header, or as a config says.
import { basename } from 'node:path';
import { type Split, UserError } from '@millrace/core';
import type { z } from 'zod';
import { isDocumentation } from '../inputs/list-files.js';
import type { Skipped } from '../skip.js';
import type { EdgeDestination } from './collector.js';
import type { FamilySpec, graphConfigSchema } from './config.js';
import type { Head, Layout } from './head.js';
import { configuredLayout, type LayoutChoices, recogniseLayout } from './layouts.js';

/** The paper keeps the side effects that have this many pairs. */
const SNAP_MIN_PAIRS = 500;

export type Destination = EdgeDestination | { readonly featuresOf: string } | Omit<Skipped, 'source'>;

export interface FilePlan {
  /** `isAlone`: it is the only table. */
  locate(head: Head, isAlone: boolean): Layout;
  destination(layout: Layout, source: string, split: Split): Destination;
}

export interface Recognition {
  readonly minPairs?: number;
  /** Unless given, triples are directed and edge lists are not. */
  readonly directed?: boolean;
}

/** For a file that was found in a folder or an archive, and not named. */
export function looksLikeTable(source: string): boolean {
  const isNotes = isDocumentation(source) || /^notes?\b/i.test(basename(source));
  return (
    /\.(csv|tsv|tab|txt|dat|edges|edgelist|triples|cites|sif|ncol|el)(\.gz|\.zstd?)?$/i.test(source) &&
    !isNotes
  );
}

function familyOf(
  { format, types = ['node', 'node'] }: Layout,
  { minPairs, directed }: Recognition,
): FamilySpec {
  const context = { symmetric: true, decoder: 'bilinear', target: false, min_pairs: 0 } as const;
  if (format === 'ppi') return { ...context, name: 'ppi', rows: 'gene', columns: 'gene' };
  if (format === 'targets') return { ...context, name: 'targets', rows: 'drug', columns: 'gene' };
  const main = { decoder: 'dedicom', target: true, min_pairs: minPairs ?? 0 } as const;
  if (format === 'combo')
    return {
      ...main,
      name: 'side_effects',
      rows: 'drug',
      columns: 'drug',
      symmetric: true,
      min_pairs: minPairs ?? SNAP_MIN_PAIRS,
    };
  const [rows, columns] = types;
  const symmetric = !(directed ?? (format === 'triples' && rows === columns));
  const decoder = symmetric && format === 'edges' && rows === columns ? 'inner_product' : 'bilinear';
  return { ...main, name: format, rows, columns, symmetric, decoder };
}

function sortOf({ format, types }: Layout): string {
  if (format !== 'edges' && format !== 'triples') return "one of SNAP's Decagon tables";
  return (format === 'edges' ? 'an edge list' : 'triples') + (types ? ` from ${types.join(' to ')}` : '');
}

/** One plan for all the files of a conversion, which must be of one sort. */
export function recognisingPlan(recognition: Recognition & LayoutChoices): FilePlan {
  let first: { source: string; layout: Layout } | undefined;
  return {
    locate: (head, isAlone) => recogniseLayout(head, recognition, isAlone),
    destination(layout, source, split) {
      const { format, names, relation } = layout;
      if (format === 'nodes')
        return { reason: 'ignored', detail: 'it lists nodes, not edges (--columns would have it read)' };
      first ??= { source, layout };
      if (sortOf(layout) !== sortOf(first.layout)) {
        throw new UserError(
          `${first.source} reads as ${sortOf(first.layout)}, but ${source} as ${sortOf(layout)}. Check their headers, name only the files of one graph, or describe it in a config file.`,
        );
      }
      if (format === 'triples' && !names && !first.layout.names && relation !== first.layout.relation)
        throw new UserError(
          `${first.source} and ${source} seem to have their relations in different columns. Give --columns HEAD,RELATION,TAIL, as numbers from 1.`,
        );
      if (format === 'categories')
        return { reason: 'ignored', detail: 'the classes of side effects are not used' };
      if (format === 'mono') return { featuresOf: 'drug' };
      return { family: familyOf(layout, recognition), split };
    },
  };
}

export function configuredPlans(
  { families, features }: z.output<typeof graphConfigSchema>,
  { minPairs }: Recognition,
): (FilePlan & { readonly path: string; readonly split: Split })[] {
  const types = new Set(families.flatMap(({ rows, columns }) => [rows, columns]));
  const stray = features.find(({ type }) => !types.has(type));
  if (stray)
    throw new UserError(
      `The config has features for ${stray.type}, but its node types are ${[...types].join(', ')}.`,
    );
  return [
    ...families.flatMap(({ files, ...spec }) => {
      const family = { ...spec, min_pairs: minPairs ?? spec.min_pairs };
      return files.map(({ path, header, name, backward, split, ...columns }) => ({
        path,
        split,
        locate: (head: Head) => configuredLayout(head, columns, header),
        destination: () => ({ family, split, name, backward }),
      }));
    }),
    ...features.map(({ path, header, type, node, feature }) => ({
      path,
      split: 'train' as const,
      locate: (head: Head) => configuredLayout(head, { row: node, column: feature }, header),
      destination: () => ({ featuresOf: type }),
    })),
  ];
}
