/** Where the largest of `count` values from `from` on is, counted from there. Of equals, the first. */
export function firstLargest(values: ArrayLike<number>, from = 0, count = values.length): number {
  let best = 0;
  for (let i = 1; i < count; i++) if (values[from + i] > values[from + best]) best = i;
  return best;
}
