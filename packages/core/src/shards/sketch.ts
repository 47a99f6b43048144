// A small summary of a set of rows that does not depend on their order or on how they lie in shards. It lets a
// run recognise its data after a conversion from scratch.
import { z } from 'zod';

const KEPT = 128;
/** Row hashes are below this, so that JSON holds their sum exactly. */
export const ROW_HASH_BITS = 48;

export const sketchSchema = z.object({
  rows: z.int().nonnegative(),
  /** Of all the rows' hashes. */
  sum: z.int(),
  /** The smallest distinct hashes, ascending: a fair sample of the rows. */
  smallest: z.array(z.int()),
});
export type RowSketch = z.infer<typeof sketchSchema>;

function sketch(rows: number, sums: readonly number[], hashes: readonly number[]): RowSketch {
  const sorted = Float64Array.from(hashes).sort();
  const smallest = [...sorted.filter((hash, i) => hash !== sorted[i - 1]).subarray(0, KEPT)];
  return { rows, sum: sums.reduce((total, value) => (total + value) % 2 ** ROW_HASH_BITS, 0), smallest };
}

export function sketchOf(hashes: readonly number[]): RowSketch {
  return sketch(hashes.length, hashes, hashes);
}

export function mergeSketches(parts: readonly RowSketch[]): RowSketch {
  const rows = parts.reduce((total, part) => total + part.rows, 0);
  return sketch(
    rows,
    parts.map((part) => part.sum),
    parts.flatMap((part) => part.smallest),
  );
}

/**
 * Whether `now` has all the rows of `before`. For equally many rows the answer is exact. For more, it rests on
 * the sample, and may miss a few rows that were removed while others were added.
 */
export function holdsAll(now: RowSketch, before: RowSketch): boolean {
  if (now.rows <= before.rows) return now.rows === before.rows && now.sum === before.sum;
  const covered = now.smallest.length < KEPT ? Infinity : now.smallest[KEPT - 1];
  const checkable = before.smallest.filter((hash) => hash <= covered);
  return (
    (checkable.length > 0 || before.rows === 0) && checkable.every((hash) => now.smallest.includes(hash))
  );
}
