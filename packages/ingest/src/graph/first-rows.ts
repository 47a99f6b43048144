// A header of unknown names reads as an edge. It shows in the whole graph: no other edge touches either end.
import { UserError } from '@millrace/core';
import type { Collector } from './collector.js';
import type { FamilySpec } from './config.js';

/** A file's first row, which was read as an edge. */
export interface FirstRow {
  /** The file and line. */
  readonly origin: string;
  readonly ends: readonly [string, string];
  readonly family: FamilySpec;
}

/** Refuses a first row that stands alone, unless many edges do. All the rows are of one family. */
export function requireEdges(firstRows: readonly FirstRow[], collector: Collector): void {
  const family = collector.families.get(firstRows.at(0)?.family.name ?? '');
  if (!family) return;
  const [rowIds, columnIds] = [family.spec.rows, family.spec.columns].map(
    (type) => collector.idsOf(type).numbers,
  );
  const rowDegrees = new Int32Array(rowIds.size);
  const columnDegrees = rowIds === columnIds ? rowDegrees : new Int32Array(columnIds.size);
  function eachEdge(visit: (row: number, column: number) => void): void {
    for (const { pairs } of family?.relations[0].values() ?? []) pairs.each(visit);
  }
  eachEdge((row, column) => {
    rowDegrees[row]++;
    columnDegrees[column]++;
  });
  let [edges, alone] = [0, 0];
  eachEdge((row, column) => {
    edges++;
    if (rowDegrees[row] === 1 && columnDegrees[column] === 1) alone++;
  });
  const times = new Map<string, number>();
  for (const { ends } of firstRows) times.set(ends.join(), (times.get(ends.join()) ?? 0) + 1);
  const lone = firstRows.find(({ ends }) => {
    const degrees = [
      rowDegrees[rowIds.get(ends[0]) as number],
      columnDegrees[columnIds.get(ends[1]) as number],
    ];
    return degrees.every((degree) => degree === times.get(ends.join()));
  });
  if (!lone || alone > edges / 2) return;
  throw new UserError(
    `${lone.origin}: "${lone.ends[0]}" and "${lone.ends[1]}" are in no other row, so they may be a header. ` +
      'Add --header if they are, or --no-header if they are an edge.',
  );
}
