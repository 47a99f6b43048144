// Edges as a graph's shards. They are gathered in memory, since numbering and splitting them takes them all.
import { type Graph, UserError } from '@millrace/core';
import {
  encodeGraphAsset,
  GRAPH_ASSET,
  joinEdges,
  linksToArrow,
  sliceLinks,
  SPLITS,
} from '@millrace/core/internal';
import type { ShardWriter } from '../conversion/shard-writer.js';
import { type BuiltInKind, kindWith, type Storage } from '../conversion/storage.js';
import { assemble } from './assemble.js';
import { Collector, type EdgeDestination } from './collector.js';
import type { EdgeRows } from './edge-rows.js';
import { type FirstRow, requireEdges } from './first-rows.js';

const DEFAULT_TEST_SHARE = 0.1;
const [FILE_ROWS, GROUP_ROWS] = [2 ** 21, 2 ** 18];

export interface NamedEdge {
  readonly source: string;
  readonly head: string;
  readonly tail: string;
  /** For a table of nodes' features it is `undefined`, and the tail is the feature. */
  readonly relation?: string;
}

/** Some rows of one file. */
export interface EdgeBlock extends EdgeRows {
  readonly source: string;
  readonly to: EdgeDestination | { readonly featuresOf: string };
}

/** It is whole once the files are read. */
export interface GraphContext {
  readonly firstRows: readonly FirstRow[];
  readonly hasNamedSplits: boolean;
  notes(): string[];
}

async function write(graph: Graph, writer: ShardWriter, notes: readonly string[]): Promise<void> {
  const relationsOf = (index: number): number =>
    graph.relations.filter(({ family }) => family === index).length;
  const sizes = graph.families.map(({ name, symmetric, rowType, columnType }, index) => {
    const ends = [...new Set([rowType, columnType])].map(
      (type) => `${graph.types[type].ids.length} of type ${graph.types[type].name}`,
    );
    return `${name}: ${symmetric ? 'undirected' : 'directed'}; relations: ${relationsOf(index)}; nodes: ${ends.join(' and ')}.`;
  });
  writer.about = {
    notes: [...sizes, ...notes],
    nodes: Object.fromEntries(graph.types.map(({ name, ids }) => [name, ids.length])),
    relations: Object.fromEntries(graph.families.map(({ name }, index) => [name, relationsOf(index)])),
  };
  await writer.asset(GRAPH_ASSET, encodeGraphAsset(graph));
  for (const split of SPLITS) {
    const links = joinEdges([...graph.edges[split].entries()]);
    for (let at = 0; at < links.rows.length; at += FILE_ROWS) {
      const part = sliceLinks(links, at, at + FILE_ROWS);
      const content = [part.relations, part.rows, part.columns];
      await writer.write(split, { batches: [linksToArrow(part)], content, groupRows: GROUP_ROWS });
    }
  }
}

export const GRAPH: Storage<NamedEdge, EdgeBlock, GraphContext> = {
  name: 'graph',
  settingsOf({ val_share, seed }, { testShare = DEFAULT_TEST_SHARE }) {
    if (val_share >= 0 && testShare >= 0 && val_share + testShare < 1)
      return { seed, val_share, test_share: testShare };
    throw new UserError(
      `Shares of ${val_share} for validation and ${testShare} for testing leave nothing to train on.`,
    );
  },
  placer(writer, context, { testShare = DEFAULT_TEST_SHARE }) {
    const [collector, { seed, val_share }] = [new Collector(), writer.plan.shares];
    return {
      add({ row: block }) {
        if ('featuresOf' in block.to) collector.addFeatures(block.source, block, block.to.featuresOf);
        else collector.addEdges(block.source, block, block.to);
      },
      finish() {
        requireEdges(context.firstRows, collector);
        const notes = context.notes();
        const graph = assemble(collector, {
          seed,
          shares: { val: val_share, test: testShare },
          hasNamedSplits: context.hasNamedSplits,
          skip: (skipped) => writer.skip(skipped),
          note: (note) => notes.push(note),
        });
        return write(graph, writer, notes);
      },
    };
  },
  valuesOf: ({ source, layout, rows, lines, to }) =>
    rows.map((row, i) => ({
      source: `${source}:${lines[i]}`,
      head: row[layout.row],
      tail: row[layout.column],
      relation:
        'featuresOf' in to
          ? undefined
          : layout.relation === undefined
            ? (to.name ?? to.family.name)
            : row[layout.relation],
    })),
  rowOf({ source, head, tail, relation }, _, from) {
    const names = from && 'featuresOf' in from.to ? [head, tail] : [head, tail, relation];
    if (!from || !names.every((name) => typeof name === 'string' && name !== ''))
      throw new UserError(
        `${source}: a stage must make an edge as \`{ ...edge, changes }\`, with texts for its names.`,
      );
    const { layout, rows, lines, to } = from;
    const line = Number(source.slice(source.lastIndexOf(':') + 1));
    // A relation keeps the description that its file gives it.
    const described = layout.label === undefined ? undefined : rows[lines.indexOf(line)];
    const label =
      described && described[layout.relation ?? -1] === relation ? described[layout.label ?? -1] : '';
    const own = { ...layout, row: 0, column: 1, relation: 2, label: 3 };
    return {
      source: from.source,
      to,
      layout: own,
      rows: [[head, tail, relation ?? '', label]],
      lines: [line],
    };
  },
};

export const graph: BuiltInKind<NamedEdge> = kindWith(GRAPH);
