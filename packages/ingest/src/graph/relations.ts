// Each relation's pairs as they were read, to its distinct edges in each split.
import { type Edges, randomFor } from '@millrace/core';
import { SPLITS, sum } from '@millrace/core/internal';
import { keyOf as hashOf } from '../fingerprint.js';
import type { Skipped } from '../skip.js';
import type { PairList, RawFamily, RawRelation } from './collector.js';
import { drawSplits, edgesIn, follow, keyOf, mergeDuplicates, type Merged } from './split.js';

export interface SplitOptions {
  readonly seed: number;
  /** For the splits that a family is not given. */
  readonly shares: { readonly val: number; readonly test: number };
  /** Whether the user named held-out files, as opposed to their names suggesting it. */
  readonly hasNamedSplits: boolean;
  readonly skip: (skipped: Skipped) => void;
  readonly note: (note: string) => void;
}

export interface Numbering {
  readonly ids: string[];
  /** The new number of each old one, or -1. */
  readonly renumbered: Int32Array;
}

interface Orientation {
  /** The lower end comes first. */
  readonly isUndirected?: boolean;
  /** The column comes first. */
  readonly isTurned?: boolean;
  readonly allTrain?: boolean;
}

function keysOf(
  pairs: PairList,
  [rows, columns]: readonly Pick<Numbering, 'renumbered'>[],
  columnCount: number,
  { isUndirected, isTurned, allTrain }: Orientation = {},
): Float64Array {
  const keys = new Float64Array(pairs.length);
  let count = 0;
  pairs.each((oldRow, oldColumn, split) => {
    const [row, column] = [rows.renumbered[oldRow], columns.renumbered[oldColumn]];
    if (row < 0 || column < 0) return;
    const swaps = isUndirected ? row > column : isTurned;
    keys[count++] = keyOf(swaps ? column : row, swaps ? row : column, columnCount, allTrain ? 0 : split);
  });
  return keys.subarray(0, count);
}

export const mergedPairs = (...given: Parameters<typeof keysOf>): Merged => mergeDuplicates(keysOf(...given));

export const isUndirectedSpec = ({ spec }: RawFamily): boolean =>
  spec.symmetric && spec.rows === spec.columns;

export interface Relation extends RawRelation {
  readonly family: RawFamily;
  readonly ends: readonly Numbering[];
  /** A lone file called test.csv is a whole graph. */
  readonly allTrain: boolean;
}

/** One way of writing a relation's pairs that does not depend on their direction. */
function undirected({ family: { spec }, ends, allTrain }: Relation): Orientation & { columnCount: number } {
  const isTurned = spec.rows > spec.columns;
  return {
    isUndirected: spec.rows === spec.columns,
    isTurned,
    allTrain,
    columnCount: ends[isTurned ? 0 : 1].ids.length,
  };
}

function undirectedKeys(relation: Relation): Float64Array {
  const orientation = undirected(relation);
  return keysOf(relation.pairs, relation.ends, orientation.columnCount, orientation);
}

/**
 * The relations, with those together that would give each other's edges away: the two directions of one, and
 * copies or inverses under another name.
 */
function twinsAmong(relations: readonly Relation[]): Relation[][] {
  const groups = new Map<string, Relation[]>();
  for (const relation of relations) {
    const { family, name } = relation;
    const key =
      relations.length === 1 || family.relations.every((byName) => byName.has(name))
        ? `${family.spec.name}\0${name}`
        : `${[family.spec.rows, family.spec.columns].sort().join()} ${hashOf(mergeDuplicates(undirectedKeys(relation)).pairs)}`;
    if (!groups.get(key)?.push(relation)) groups.set(key, [relation]);
  }
  return [...groups.values()];
}

function drawFor(merged: Merged, twins: readonly Relation[], { seed, shares, skip }: SplitOptions): void {
  const [{ family, name, source, backward, ends }] = twins;
  const { spec } = family;
  const shareOf = (split: 'val' | 'test'): number =>
    twins.some((twin) => twin.family.givenSplits.has(split) && !twin.allTrain) ? 0 : shares[split];
  const isSplit = drawSplits(merged, {
    columnCount: ends[1].ids.length,
    shares: { val: shareOf('val'), test: shareOf('test') },
    keepsMirrorsTogether: twins.length === 1 && !spec.symmetric && spec.rows === spec.columns,
    random: randomFor(seed, 'split', spec.name, name, Number(backward)),
  });
  if (merged.leaks > 0)
    skip({
      source,
      reason: 'duplicate',
      detail: `${merged.leaks} pairs of ${name} are in two splits, and are only held out`,
    });
  if (!isSplit)
    skip({
      source,
      reason: 'too-small',
      detail: `${name} has too few pairs to split (${merged.pairs.length}), so it is only trained on`,
    });
}

/** For each of the twins, its edges in each split. */
function splitTwins(twins: readonly Relation[], options: SplitOptions): Edges[][] {
  let whole: Merged | undefined;
  if (twins.length > 1) {
    const keys = new Float64Array(sum(twins.map(({ pairs }) => pairs.length)));
    twins.reduce((at, twin) => (keys.set(undirectedKeys(twin), at), at + twin.pairs.length), 0);
    drawFor((whole = mergeDuplicates(keys)), twins, options);
    if (whole.splits.some(Boolean))
      options.note(
        `${[...new Set(twins.map(({ name }) => name))].slice(0, 8).join(' and ')}: pairs that are given more than once are split alike.`,
      );
  }
  return twins.map((relation) => {
    const { family, pairs, ends, allTrain } = relation;
    const count = ends[1].ids.length;
    const merged = mergedPairs(pairs, ends, count, { isUndirected: isUndirectedSpec(family), allTrain });
    const { isUndirected, isTurned, columnCount } = undirected(relation);
    function placeOf(pair: number): number {
      const [row, column] = [Math.floor(pair / count), pair % count];
      return (isUndirected ? row > column : isTurned) ? column * columnCount + row : pair;
    }
    if (whole) follow(merged, whole, placeOf);
    else drawFor(merged, twins, options);
    return SPLITS.map((_, split) => edgesIn(merged, split, count));
  });
}

/** For each relation, its edges in each split. */
export function splitRelations(relations: readonly Relation[], options: SplitOptions): Edges[][] {
  const edges = new Map(
    twinsAmong(relations).flatMap((twins) =>
      splitTwins(twins, options).map((own, i) => [twins[i], own] as const),
    ),
  );
  return relations.map((relation) => edges.get(relation) as Edges[]);
}
