// The candidates of a sampled softmax, which a batch's edges share: their own ends, and some nodes drawn evenly.
import type { Candidates, EdgeBatch, Graph } from '@millrace/core';
import { bisect, relationsWhere, sum } from '@millrace/core/internal';
import type { Draws } from './draws.js';

type Side = 'rows' | 'columns';

/** One end of a family's training edges. */
class Pool {
  private readonly degrees: Int32Array;
  private readonly edges: number;

  constructor(nodeCount: number, ends: readonly Int32Array[]) {
    this.degrees = new Int32Array(nodeCount);
    for (const nodes of ends) for (let i = 0; i < nodes.length; i++) this.degrees[nodes[i]]++;
    this.edges = sum(ends.map(({ length }) => length));
  }

  /** Takes every node where drawing would save less than a third. */
  draw(ends: Int32Array, count: number, draws: Draws): Candidates {
    const { degrees, edges } = this;
    if (degrees.length <= 1.5 * (ends.length + count))
      return { nodes: degrees.map((_, node) => node), corrections: new Float32Array(degrees.length) };
    const drawn = Array.from({ length: count }, () => draws.below(degrees.length));
    const nodes = Int32Array.from(new Set([...ends, ...drawn])).sort();
    const logUndrawn = count * Math.log1p(-1 / degrees.length);
    const chanceOf = (node: number): number =>
      -Math.expm1(logUndrawn + ends.length * Math.log1p(-degrees[node] / edges));
    return { nodes, corrections: Float32Array.from(nodes, (node) => -Math.log(chanceOf(node))) };
  }
}

/** Gives a batch's candidates, with `count` drawn for each end of each family that it has edges of. */
export function candidateSampler(
  graph: Graph,
  count: number,
): (batch: EdgeBatch, draws: Draws) => EdgeBatch['candidates'] {
  const families = graph.families.map((family) => {
    const relations = relationsWhere(graph, (other) => other === family);
    const poolOf = (side: Side, type: number): Pool =>
      new Pool(
        graph.types[type].ids.length,
        relations.map((r) => graph.edges.train[r][side]),
      );
    return { relations, rows: poolOf('rows', family.rowType), columns: poolOf('columns', family.columnType) };
  });
  return (batch, draws) =>
    families.map(({ relations, ...pools }) => {
      const [from, to] = [0, relations.length].map((offset) =>
        bisect(batch.relations.length, (i) => batch.relations[i] < relations[0] + offset),
      );
      if (from === to) return undefined;
      const at = (side: Side): Candidates =>
        pools[side].draw(
          batch[side].subarray(from, to).filter((_, i) => i % 2 === 0),
          count,
          draws,
        );
      return { rows: at('rows'), columns: at('columns') };
    });
}
