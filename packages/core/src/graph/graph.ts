// A graph with several types of node and several families of relation, as plain data.
import type { Batch } from '../batches.js';
import type { DataIdentity } from '../dataset.js';
import type { Split } from '../shards/manifest.js';

export const DECODERS = ['inner_product', 'distmult', 'bilinear', 'dedicom', 'complex'] as const;
export type DecoderKind = (typeof DECODERS)[number];

/** The others give both directions of a pair one score. */
export const canTellDirection = (decoder: DecoderKind): boolean =>
  decoder !== 'inner_product' && decoder !== 'distmult';

/** A 0/1 matrix by rows: row i has ones at `columns[offsets[i]]` up to `columns[offsets[i + 1]]`. */
export interface SparseRows {
  readonly offsets: Int32Array;
  readonly columns: Int32Array;
}

/** Pairs of node numbers, ordered by row and then by column. */
export interface Edges {
  readonly rows: Int32Array;
  readonly columns: Int32Array;
}

export interface NodeType {
  readonly name: string;
  /** A node's number is its place here. */
  readonly ids: readonly string[];
  /** Which node (row) has which feature (column). */
  readonly features?: Edges & { readonly names: readonly string[] };
}

export interface Family {
  readonly name: string;
  /** Places in `Graph.types`. Messages travel from column nodes to row nodes, and back if it is symmetric. */
  readonly rowType: number;
  readonly columnType: number;
  readonly symmetric: boolean;
  readonly decoder: DecoderKind;
  /** Whether the headline metrics are about this family. */
  readonly target: boolean;
}

export interface Relation {
  readonly name: string;
  /** A name for people, such as a side effect's. */
  readonly label?: string;
  /** A place in `Graph.families`. */
  readonly family: number;
  /** In an asymmetric family of two types: its messages travel from row nodes to column nodes. */
  readonly backward: boolean;
}

export interface Graph {
  readonly types: readonly NodeType[];
  readonly families: readonly Family[];
  /** Those of a family are together. */
  readonly relations: readonly Relation[];
  /** By relation. An undirected pair is listed once, with the lower number as its row. */
  readonly edges: Readonly<Record<Split, readonly Edges[]>>;
  /** Of the training edges, if the graph was read from shards. */
  readonly identity?: DataIdentity;
}

/** The training edges of R relations in one direction, between T target and S source nodes. */
export interface EdgeGroup {
  readonly name: string;
  /** Places in `Graph.types`. */
  readonly targetType: number;
  readonly sourceType: number;
  readonly relations: number;
  /** R * T rows of sources, and the same edges as R * S rows of targets. */
  readonly byTarget: SparseRows;
  readonly bySource: SparseRows;
  /** [R, T] and [R, S]: an edge's normalised weight is the product of its ends' scales. */
  readonly targetScales: Float32Array;
  readonly sourceScales: Float32Array;
}

/** E pairs of nodes, each under a relation. */
export interface Links {
  /** [E] each */
  readonly relations: Int32Array;
  readonly rows: Int32Array;
  readonly columns: Int32Array;
}

/** The C nodes among which a softmax picks one end of a batch's edges. */
export interface Candidates {
  /** [C], rising. They include those ends. */
  readonly nodes: Int32Array;
  /** [C]: minus the log of each one's chance of being here. Added to its score, it undoes the sampling. */
  readonly corrections: Float32Array;
}

/** Edges at the even places, each followed by its negative, in order of relation. */
export interface EdgeBatch extends Batch, Links {
  /** By a family's place in the graph. */
  readonly candidates?: readonly (Readonly<Record<'rows' | 'columns', Candidates>> | undefined)[];
}

export const isUndirected = (family: Family): boolean =>
  family.symmetric && family.rowType === family.columnType;

/** A relation's family, and how many nodes can be its rows and its columns. */
export function shapeOf(
  { types, families, relations }: Omit<Graph, 'edges'>,
  relation: number,
): { family: Family; rowCount: number; columnCount: number } {
  const family = families[relations[relation].family];
  return {
    family,
    rowCount: types[family.rowType].ids.length,
    columnCount: types[family.columnType].ids.length,
  };
}

function degreesOf(count: number, ...ends: Int32Array[]): Int32Array {
  const degrees = new Int32Array(count);
  for (const end of ends) for (let i = 0; i < end.length; i++) degrees[end[i]]++;
  return degrees;
}

/** How many of a relation's training edges each node has, as a row and as a column. */
export function trainingDegrees(graph: Graph, relation: number): { rows: Int32Array; columns: Int32Array } {
  const { family, rowCount, columnCount } = shapeOf(graph, relation);
  const { rows, columns } = graph.edges.train[relation];
  if (!isUndirected(family))
    return { rows: degreesOf(rowCount, rows), columns: degreesOf(columnCount, columns) };
  const both = degreesOf(rowCount, rows, columns);
  return { rows: both, columns: both };
}

/** The numbers of the relations in the families that pass the test. */
export function relationsWhere(graph: Omit<Graph, 'edges'>, test: (family: Family) => boolean): number[] {
  return [...graph.relations.keys()].filter((r) => test(graph.families[graph.relations[r].family]));
}

/** The first place below `length` at which `isBefore` fails. It must hold up to there, and nowhere after. */
export function bisect(length: number, isBefore: (place: number) => boolean): number {
  let [low, high] = [0, length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (isBefore(middle)) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** Packs the entries that `each` lists, which it must do twice alike. A row keeps its entries' order. */
export function sparseRows(
  rowCount: number,
  each: (entry: (row: number, column: number) => void) => void,
): SparseRows {
  // Counted two places on, so that filling moves each row's start into place.
  const offsets = new Int32Array(rowCount + 2);
  each((row) => offsets[row + 2]++);
  for (let row = 2; row < offsets.length; row++) offsets[row] += offsets[row - 1];
  const columns = new Int32Array(offsets[rowCount + 1]);
  each((row, column) => (columns[offsets[row + 1]++] = column));
  return { offsets: offsets.subarray(0, rowCount + 1), columns };
}
