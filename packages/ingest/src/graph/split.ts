// Divides one relation's edges among the splits, so that no held-out pair is a training edge in either direction.
import { type Edges, permutation, type Random } from '@millrace/core';
import { bisect, SPLITS } from '@millrace/core/internal';

export interface SplitRule {
  readonly columnCount: number;
  /** The share of the training edges to move to each of the other splits. */
  readonly shares: { readonly val: number; readonly test: number };
  /** For a directed relation within one node type: an edge's mirror goes where it goes. */
  readonly keepsMirrorsTogether: boolean;
  readonly random: Random;
}

const [TRAIN, VAL, TEST] = SPLITS.keys();

/** A pair and the split that it was given in, as one number that sorts by row, by column, and then with test first. */
export const keyOf = (row: number, column: number, columnCount: number, split: number): number =>
  (row * columnCount + column) * SPLITS.length + TEST - split;

export interface Merged {
  /** row * columnCount + column, rising. */
  readonly pairs: Float64Array;
  readonly splits: Uint8Array;
  /** Held-out pairs that were also given in another split. */
  readonly leaks: number;
}

/** Keeps each pair once, held out if any split holds it out. Reuses the keys' memory. */
export function mergeDuplicates(keys: Float64Array): Merged {
  keys.sort();
  const splits = new Uint8Array(keys.length);
  let [count, leaks, previous] = [0, 0, -1];
  for (const key of keys) {
    const pair = Math.floor(key / SPLITS.length);
    if (count === 0 || pair !== keys[count - 1]) {
      splits[count] = TEST - (key - pair * SPLITS.length);
      keys[count++] = pair;
    } else if (key !== previous) {
      leaks++;
    }
    previous = key;
  }
  return { pairs: keys.subarray(0, count), splits: splits.subarray(0, count), leaks };
}

export function edgesIn({ pairs, splits }: Merged, split: number, columnCount: number): Edges {
  const chosen = pairs.filter((_, i) => splits[i] === split);
  const [rows, columns] = [new Int32Array(chosen.length), new Int32Array(chosen.length)];
  for (let i = 0; i < chosen.length; i++) {
    rows[i] = Math.floor(chosen[i] / columnCount);
    columns[i] = chosen[i] - rows[i] * columnCount;
  }
  return { rows, columns };
}

/** Gives each pair the split that it has in `whole`. `placeOf` turns a pair into that of `whole`. */
export function follow({ pairs, splits }: Merged, whole: Merged, placeOf: (pair: number) => number): void {
  for (let i = 0; i < pairs.length; i++) {
    const pair = placeOf(pairs[i]);
    splits[i] = whole.splits[bisect(whole.pairs.length, (at) => whole.pairs[at] < pair)];
  }
}

/** Changes `merged`, and returns false if a share came to no edge at all, so that none was moved. */
export function drawSplits(
  merged: Merged,
  { columnCount, shares, keepsMirrorsTogether, random }: SplitRule,
): boolean {
  const { pairs, splits } = merged;
  /** The place of an edge's mirror among the training edges, or else its own. */
  function mirrorOf(edge: number): number {
    if (!keepsMirrorsTogether) return edge;
    const mirror = (pairs[edge] % columnCount) * columnCount + Math.floor(pairs[edge] / columnCount);
    const place = bisect(pairs.length, (i) => pairs[i] < mirror);
    return pairs[place] === mirror && splits[place] === TRAIN ? place : edge;
  }
  const units = new Uint32Array(pairs.length)
    .map((_, edge) => edge)
    .filter((edge) => splits[edge] === TRAIN && mirrorOf(edge) >= edge);
  // The margin keeps 0.29 * 100 from coming to 28.
  const [val, test] = [shares.val, shares.test].map((share) => Math.floor(share * units.length + 1e-9));
  const isTooSmall = (shares.val > 0 && val === 0) || (shares.test > 0 && test === 0);
  if (!isTooSmall) {
    const order = permutation(units.length, random);
    for (let i = 0; i < val + test; i++) {
      const edge = units[order[i]];
      splits[mirrorOf(edge)] = splits[edge] = i < test ? TEST : VAL;
    }
  }
  return !isTooSmall;
}
