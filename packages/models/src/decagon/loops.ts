// A relation that joins similar nodes scores a node highest with itself, and a factorisation spends much of its
// width on undoing that. So where a relation has next to no loops, the softmax loss rules them out.
import type { Graph } from '@millrace/core';
import { shapeOf } from '@millrace/core/internal';

const RULED_OUT = -30;
/** Of the nodes that a relation's edges start from. */
const MOST_LOOPED_SHARE = 0.01;

/** [R]: what is added to the score of a node with itself. */
export function loopLogits(graph: Graph): Float32Array {
  return Float32Array.from(graph.edges.train, ({ rows, columns }, relation) => {
    const { rowType, columnType } = shapeOf(graph, relation).family;
    let [loops, nodes] = [0, 0];
    for (let i = 0; i < rows.length; i++) {
      loops += Number(rows[i] === columns[i]);
      nodes += Number(rows[i] !== rows[i - 1]);
    }
    return rowType === columnType && loops <= MOST_LOOPED_SHARE * nodes ? RULED_OUT : 0;
  });
}
