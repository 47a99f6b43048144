// What degrees alone say of a pair: how much likelier it is than a uniform one in a graph that is wired at random
// with the same degrees, as a logit. An embedding serves all relations, so it cannot hold a degree for each.
import type { Graph, Links } from '@millrace/core';
import { isUndirected, shapeOf, sum, trainingDegrees } from '@millrace/core/internal';

/** Added to every degree, so that a node with no edges yet can get one. */
const SMOOTHING = 0.5;

interface Degrees {
  readonly rows: Int32Array;
  readonly columns: Int32Array;
  readonly isUndirected: boolean;
  /** The product of both ends' mean degrees. */
  readonly usual: number;
}

const logitOf = (row: number, column: number, { usual }: Degrees): number =>
  Math.log(((row + SMOOTHING) * (column + SMOOTHING)) / usual);

export class DegreePrior {
  private readonly relations: Degrees[];

  constructor(graph: Graph) {
    const mean = (degrees: Int32Array): number => sum(degrees) / degrees.length + SMOOTHING;
    this.relations = graph.relations.map((_, relation) => {
      const { rows, columns } = trainingDegrees(graph, relation);
      return {
        rows,
        columns,
        isUndirected: isUndirected(shapeOf(graph, relation).family),
        usual: mean(rows) * mean(columns),
      };
    });
  }

  /** In a training batch, an edge and its negative get the degrees that the graph would have without that edge. */
  logits({ relations, rows, columns }: Links, isTrainingBatch: boolean): Float32Array {
    const logits = new Float32Array(rows.length);
    for (let i = 0; i < rows.length; i++) {
      const degrees = this.relations[relations[i]];
      let [row, column] = [degrees.rows[rows[i]], degrees.columns[columns[i]]];
      if (isTrainingBatch) {
        const [edgeRow, edgeColumn] = [rows[i & ~1], columns[i & ~1]];
        if (rows[i] === edgeRow || (degrees.isUndirected && rows[i] === edgeColumn)) row--;
        if (columns[i] === edgeColumn || (degrees.isUndirected && columns[i] === edgeRow)) column--;
      }
      logits[i] = logitOf(Math.max(row, 0), Math.max(column, 0), degrees);
    }
    return logits;
  }

  /** [nodes, the nodes at the other end] */
  logitsWithAll(relation: number, nodes: Int32Array, side: 'rows' | 'columns'): Float32Array {
    const degrees = this.relations[relation];
    const others = degrees[side === 'rows' ? 'columns' : 'rows'];
    // The logit is a sum of one term for each end, so a pair needs no logarithm of its own.
    const terms = new Float64Array(others).map((degree) => Math.log(degree + SMOOTHING));
    const logits = new Float32Array(nodes.length * others.length);
    nodes.forEach((node, row) => {
      const own = Math.log((degrees[side][node] + SMOOTHING) / degrees.usual);
      for (let i = 0, at = row * terms.length; i < terms.length; i++) logits[at + i] = own + terms[i];
    });
    return logits;
  }
}
