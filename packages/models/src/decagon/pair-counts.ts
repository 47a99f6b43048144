// How many of a family's relations join each pair in the training edges.
import type { Graph, SparseRows } from '@millrace/core';
import { isUndirected, sparseRows } from '@millrace/core/internal';

export class PairCounts {
  private readonly pairs: SparseRows;
  private readonly counts: Int32Array;
  private readonly isUndirected: boolean;

  /** `family` is a place in the graph's. */
  constructor(graph: Graph, family: number) {
    const relations = graph.edges.train.filter((_, r) => graph.relations[r].family === family);
    const rowCount = graph.types[graph.families[family].rowType].ids.length;
    this.isUndirected = isUndirected(graph.families[family]);
    const { offsets, columns } = sparseRows(rowCount, (entry) => {
      for (const edges of relations) edges.rows.forEach((row, i) => entry(row, edges.columns[i]));
    });
    const [starts, counts] = [new Int32Array(rowCount + 1), new Int32Array(columns.length)];
    let size = 0;
    for (let row = 0; row < rowCount; row++) {
      for (const column of columns.subarray(offsets[row], offsets[row + 1]).sort()) {
        if (size === starts[row] || columns[size - 1] !== column) columns[size++] = column;
        counts[size - 1]++;
      }
      starts[row + 1] = size;
    }
    this.pairs = { offsets: starts, columns: columns.slice(0, size) };
    this.counts = counts.slice(0, size);
  }

  of(row: number, column: number): number {
    if (this.isUndirected && row > column) return this.of(column, row);
    const { offsets, columns } = this.pairs;
    let low = offsets[row];
    let size = offsets[row + 1] - low;
    if (size === 0) return 0;
    for (let half; (half = size >> 1) > 0; size -= half) low += half & -Number(columns[low + half] <= column);
    return columns[low] === column ? this.counts[low] : 0;
  }
}
