// A split without some of its rows. Batches and windows are then made of the others alone.
import type { ShardSet, ShardSplit, Split } from '@millrace/core';
import type { Group } from '../rows/window-loader.js';

/** Rows by their place in a split: from, to, from, to and so on, rising, with no two stretches touching. */
export type Stretches = readonly number[];

/** Stretches must be added in the order of their ends. */
export function addStretch(stretches: number[], from: number, to: number): void {
  while (stretches.length > 0 && stretches[stretches.length - 1] >= from) {
    to = Math.max(to, stretches.pop() as number);
    from = Math.min(from, stretches.pop() as number);
  }
  stretches.push(from, to);
}

export const rowsIn = (stretches: Stretches): number =>
  stretches.reduce((rows, place, i) => rows + (i % 2 ? place : -place), 0);

/** A function that gives the stretches of kept rows between two places. Its calls must move forward. */
export function keptBetween(leftOut: Stretches): (from: number, to: number) => [from: number, to: number][] {
  let at = 0;
  return (from, to) => {
    const kept: [number, number][] = [];
    for (; at < leftOut.length && leftOut[at] < to; at += 2) {
      if (leftOut[at] > from) kept.push([from, leftOut[at]]);
      from = Math.max(from, leftOut[at + 1]);
      if (from > to) break;
    }
    if (from < to) kept.push([from, to]);
    return kept;
  };
}

/** The same for single rows, which it numbers from `from`. */
export function keptRows(leftOut: Stretches): (from: number, to: number) => Int32Array {
  const between = keptBetween(leftOut);
  return (from, to) => {
    const rows = new Int32Array(to - from);
    let count = 0;
    for (const [first, end] of between(from, to))
      for (let row = first; row < end; row++) rows[count++] = row - from;
    return rows.slice(0, count);
  };
}

/** `rows` counts the kept rows, whereas `rowGroups` are as stored. */
interface PartialSplit extends ShardSplit {
  readonly leftOut: Stretches;
}

export const leftOutOf = (split: object): Stretches => (split as Partial<PartialSplit>).leftOut ?? [];

/** `leftOut` replaces what the split has left out so far. */
export function withoutRows(shards: ShardSet, name: Split, leftOut: Stretches): ShardSet {
  if (leftOut.length === 0) return shards;
  const whole = shards.split(name);
  const rows = whole.rows + rowsIn(leftOutOf(whole)) - rowsIn(leftOut);
  // The samples only decide the number of batches, so a proportion will do.
  const samples = Math.round((whole.samples * rows) / whole.rows);
  const partial: PartialSplit = { ...whole, rows, samples, leftOut };
  return { ...shards, split: (wanted) => (wanted === name ? partial : shards.split(wanted)) };
}

/** A split's row groups, each with the rows that it keeps. */
export function keptGroups<Content>(split: {
  readonly rowGroups: readonly Group<Content>[];
}): readonly Group<Content>[] {
  const leftOut = leftOutOf(split);
  if (leftOut.length === 0) return split.rowGroups;
  const keptIn = keptRows(leftOut);
  let start = 0;
  return split.rowGroups.flatMap((group) => {
    const kept = keptIn(start, (start += group.rows));
    return kept.length > 0 ? [{ ...group, rows: kept.length, kept }] : [];
  });
}
