// What sampling, the baseline and filtered ranking ask of one relation: its degrees, and whether a pair is an edge.
import type { Edges, Graph, Split } from '@millrace/core';
import { isUndirected, shapeOf, trainingDegrees } from '@millrace/core/internal';
import type { Draws } from './draws.js';

const DEGREE_POWER = 0.75;

/** One end of a relation's edges. */
class End {
  private cumulative?: Float64Array;

  /** `degrees` count training edges only. */
  constructor(readonly degrees: Int32Array) {}

  /** A node, with a chance in proportion to its degree to the power 0.75. */
  drawByDegree(draws: Draws): number {
    const sums = (this.cumulative ??= this.accumulate());
    const target = draws.float() * sums[sums.length - 1];
    let low = 0;
    // Without a branch, which would be mispredicted every other time.
    for (let size = sums.length, half; (half = size >> 1) > 0; size -= half)
      low += half & -Number(sums[low + half - 1] <= target);
    return low;
  }

  private accumulate(): Float64Array {
    let total = 0;
    return Float64Array.from(this.degrees).map((degree) => (total += degree ** DEGREE_POWER));
  }
}

class EdgeSet {
  private readonly offsets: Int32Array;
  private readonly columns: Int32Array;

  constructor({ rows, columns }: Edges, rowCount: number) {
    this.columns = columns;
    this.offsets = new Int32Array(rowCount + 1);
    for (let i = 0; i < rows.length; i++) this.offsets[rows[i] + 1]++;
    for (let row = 0; row < rowCount; row++) this.offsets[row + 1] += this.offsets[row];
  }

  has(row: number, column: number): boolean {
    let low = this.offsets[row];
    let size = this.offsets[row + 1] - low;
    if (size === 0) return false;
    for (let half; (half = size >> 1) > 0; size -= half)
      low += half & -Number(this.columns[low + half] <= column);
    return this.columns[low] === column;
  }
}

export class RelationIndex {
  readonly rows: End;
  readonly columns: End;
  /** A symmetric family of two node types is neither. */
  readonly isDirected: boolean;
  readonly isUndirected: boolean;
  /** Whether both ends are of one node type, so that a node could be paired with itself. */
  readonly isSquare: boolean;
  private readonly sets: EdgeSet[];

  /** `has` knows the edges of `splits`. */
  constructor(graph: Graph, relation: number, splits: readonly Split[]) {
    const { family, rowCount } = shapeOf(graph, relation);
    const { rows, columns } = trainingDegrees(graph, relation);
    this.isDirected = !family.symmetric;
    this.isUndirected = isUndirected(family);
    this.isSquare = family.rowType === family.columnType;
    this.rows = new End(rows);
    this.columns = this.isUndirected ? this.rows : new End(columns);
    this.sets = splits.map((split) => new EdgeSet(graph.edges[split][relation], rowCount));
  }

  has(row: number, column: number): boolean {
    if (this.isUndirected && row > column) return this.has(column, row);
    for (let i = 0; i < this.sets.length; i++) if (this.sets[i].has(row, column)) return true;
    return false;
  }

  /** Whether a pair may be a negative. */
  isFree(row: number, column: number): boolean {
    return !(this.isSquare && row === column) && !this.has(row, column);
  }
}
