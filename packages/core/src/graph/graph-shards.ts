// A graph in a shard set: one row of three numbers for each edge, and an asset that says what the numbers name.
import { RecordBatch } from 'apache-arrow';
import { numbers } from '../shards/arrow-columns.js';
import { UserError } from '../errors.js';
import type { Split } from '../shards/manifest.js';
import type { ShardSet } from '../shards/shard-set.js';
import { bisect, type Edges, type Graph, type Links, type NodeType } from './graph.js';

export const GRAPH_ASSET = 'graph.json';
const COLUMNS = { relations: 'relation', rows: 'row', columns: 'column' } as const;
const KEYS = ['relations', 'rows', 'columns'] as const;

export function emptyLinks(count: number): Links {
  return { relations: new Int32Array(count), rows: new Int32Array(count), columns: new Int32Array(count) };
}

export function sliceLinks({ relations, rows, columns }: Links, from: number, to: number): Links {
  return {
    relations: relations.subarray(from, to),
    rows: rows.subarray(from, to),
    columns: columns.subarray(from, to),
  };
}

/** The edges of each listed relation in turn. */
export function joinEdges(lists: readonly (readonly [relation: number, edges: Edges])[]): Links {
  const links = emptyLinks(lists.reduce((count, [, { rows }]) => count + rows.length, 0));
  let at = 0;
  for (const [relation, { rows, columns }] of lists) {
    links.rows.set(rows, at);
    links.columns.set(columns, at);
    links.relations.fill(relation, at, (at += rows.length));
  }
  return links;
}

export function linksToArrow(links: Links): RecordBatch {
  return new RecordBatch(Object.fromEntries(KEYS.map((key) => [COLUMNS[key], numbers(links[key])])));
}

export function encodeGraphAsset({ types, families, relations }: Graph): Buffer {
  const asLists = (_: string, value: unknown): unknown => (value instanceof Int32Array ? [...value] : value);
  return Buffer.from(JSON.stringify({ types, families, relations }, asLists));
}

async function readEdges(shards: ShardSet, split: Split, relationCount: number): Promise<Edges[]> {
  const { rows: count, rowGroups } = shards.split(split);
  const links = emptyLinks(count);
  let at = 0;
  for (const group of rowGroups) {
    const batch = await group.read();
    for (const key of KEYS) links[key].set(batch.getChild(COLUMNS[key])?.toArray() as Int32Array, at);
    at += group.rows;
  }
  const startOf = (relation: number): number => bisect(count, (i) => links.relations[i] < relation);
  return Array.from({ length: relationCount }, (_, relation) => {
    const { rows, columns } = sliceLinks(links, startOf(relation), startOf(relation + 1));
    return { rows, columns };
  });
}

/** The whole graph in memory, at 8 bytes an edge. */
export async function readGraph(shards: ShardSet): Promise<Graph> {
  const asset = await shards.asset(GRAPH_ASSET);
  if (!asset) throw new UserError(`${shards.folder} holds no graph. Make one with "millrace convert graph".`);
  const { types, families, relations } = JSON.parse(asset.toString()) as Omit<Graph, 'edges'>;
  const typed = ({ features, ...type }: NodeType): NodeType =>
    features
      ? {
          ...type,
          features: {
            ...features,
            rows: Int32Array.from(features.rows),
            columns: Int32Array.from(features.columns),
          },
        }
      : type;
  const read = (split: Split): Promise<Edges[]> => readEdges(shards, split, relations.length);
  const edges = { train: await read('train'), val: await read('val'), test: await read('test') };
  const { checksums, sketch } = shards.split('train');
  return { types: types.map(typed), families, relations, edges, identity: { checksums, sketch } };
}
