/** A 0/1 matrix by rows: row i has ones at `columns[offsets[i]]` up to `columns[offsets[i + 1]]`. */
export interface Pattern {
  readonly offsets: Int32Array;
  readonly columns: Int32Array;
}

/**
 * For each id from 0 to below `entries`, its places in `ids`, in order. With it a GPU gathers where it would scatter.
 */
export function placesOf(ids: Int32Array, entries: number): Pattern {
  const count = ids.length;
  const offsets = new Int32Array(entries + 2);
  const columns = new Int32Array(count);
  for (let place = 0; place < count; place++) {
    const id = ids[place];
    if (id >= 0 && id < entries) offsets[id + 2]++;
  }
  for (let id = 0, end = 0; id < entries; id++) offsets[id + 2] = end += offsets[id + 2];
  for (let place = 0; place < count; place++) {
    const id = ids[place];
    if (id >= 0 && id < entries) columns[offsets[id + 1]++] = place;
  }
  return { offsets, columns };
}
