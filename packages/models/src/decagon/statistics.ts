// What can be counted about a pair in the training edges. Embeddings serve all relations and all of a node's pairs, so
// they hold these poorly, however long they train. E pairs.
import type { Graph, Links } from '@millrace/core';
import { isUndirected, sum, trainingDegrees } from '@millrace/core/internal';
import { CommonNeighbours } from './common-neighbours.js';
import { PairCounts } from './pair-counts.js';

export const STATISTICS = ['degrees', 'neighbours', 'relations'] as const;
export type Statistic = (typeof STATISTICS)[number];

/** The columns that each one fills. Those that are not chosen, or do not apply to the family, stay 0. */
const [DEGREES, DENSITY, FAMILY_DEGREES, NEIGHBOURS, RELATIONS] = [0, 2, 3, 5, 7];
export const STATISTICS_WIDTH = 9;

/** Lets a node with no edges yet get one. */
const SMOOTHING = 0.5;
/** The allocation from one common neighbour of degree 100. */
const SMALL_ALLOCATION = 0.01;

const SMALL_LOGS = new Float64Array(2 ** 16).map((_, count) => Math.log(count + SMOOTHING));
const logOf = (count: number): number =>
  count < SMALL_LOGS.length ? SMALL_LOGS[count] : Math.log(count + SMOOTHING);

interface Degrees {
  readonly rows: Int32Array;
  readonly columns: Int32Array;
  /** The logs of their means. */
  readonly usualRow: number;
  readonly usualColumn: number;
}

function withMeans({ rows, columns }: Pick<Degrees, 'rows' | 'columns'>): Degrees {
  const [usualRow, usualColumn] = [rows, columns].map((degrees) =>
    Math.log(sum(degrees) / degrees.length + SMOOTHING),
  );
  return { rows, columns, usualRow, usualColumn };
}

function totalOf(lists: readonly Int32Array[]): Int32Array {
  const total = new Int32Array(lists[0].length);
  for (const list of lists) for (let i = 0; i < list.length; i++) total[i] += list[i];
  return total;
}

/** Of one family, whose relations count from its first. */
export class PairStatistics {
  private readonly isUndirected: boolean;
  private readonly degrees?: Degrees[];
  private readonly familyDegrees?: Degrees;
  private readonly neighbours?: CommonNeighbours[];
  private readonly pairs?: PairCounts;

  constructor(graph: Graph, index: number, chosen: readonly Statistic[]) {
    const family = graph.families[index];
    const relations = [...graph.relations.keys()].filter((r) => graph.relations[r].family === index);
    this.isUndirected = isUndirected(family);
    if (chosen.includes('degrees')) {
      const degrees = (this.degrees = relations.map((r) => withMeans(trainingDegrees(graph, r))));
      const [rows, columns] = (['rows', 'columns'] as const).map((side) =>
        totalOf(degrees.map((own) => own[side])),
      );
      if (relations.length > 1) this.familyDegrees = withMeans({ rows, columns });
    }
    if (chosen.includes('neighbours') && family.rowType === family.columnType) {
      const { length } = graph.types[family.rowType].ids;
      this.neighbours = relations.map((r) => new CommonNeighbours(graph.edges.train[r], length));
    }
    if (chosen.includes('relations') && relations.length > 1) this.pairs = new PairCounts(graph, index);
  }

  /** [E, STATISTICS_WIDTH]. A training edge does not count itself, as a held-out one could not. */
  of(links: Links, isTrainingBatch: boolean): Float32Array {
    const { relations, rows, columns } = links;
    const { degrees, familyDegrees, neighbours, pairs } = this;
    const values = new Float32Array(rows.length * STATISTICS_WIDTH);
    for (let i = 0, at = 0; i < rows.length; i++, at += STATISTICS_WIDTH) {
      if (degrees) {
        const own = degrees[relations[i]];
        this.putDegrees(values, at + DEGREES, own, links, i, isTrainingBatch);
        values[at + DENSITY] = (own.usualRow + own.usualColumn) / 2;
      }
      if (familyDegrees)
        this.putDegrees(values, at + FAMILY_DEGREES, familyDegrees, links, i, isTrainingBatch);
      if (neighbours) {
        const common = neighbours[relations[i]];
        common.compare(rows[i], columns[i]);
        values[at + NEIGHBOURS] = logOf(common.count);
        values[at + NEIGHBOURS + 1] = common.count && Math.log1p(common.allocation / SMALL_ALLOCATION);
      }
      if (pairs) {
        const others = Math.max(0, pairs.of(rows[i], columns[i]) - Number(isTrainingBatch && i % 2 === 0));
        values[at + RELATIONS] = logOf(others);
        values[at + RELATIONS + 1] = Number(others === 0);
      }
    }
    return values;
  }

  /** In a training batch, an edge and its negative get the degrees that the graph would have without that edge. */
  private putDegrees(
    values: Float32Array,
    at: number,
    degrees: Degrees,
    { rows, columns }: Links,
    i: number,
    isTrainingBatch: boolean,
  ): void {
    const { isUndirected } = this;
    let row = degrees.rows[rows[i]];
    let column = degrees.columns[columns[i]];
    if (isTrainingBatch) {
      const edge = i & ~1;
      if (row > 0 && (rows[i] === rows[edge] || (isUndirected && rows[i] === columns[edge]))) row--;
      if (column > 0 && (columns[i] === columns[edge] || (isUndirected && columns[i] === rows[edge])))
        column--;
    }
    values[at] = logOf(isUndirected ? Math.min(row, column) : row) - degrees.usualRow;
    values[at + 1] = logOf(isUndirected ? Math.max(row, column) : column) - degrees.usualColumn;
  }
}
