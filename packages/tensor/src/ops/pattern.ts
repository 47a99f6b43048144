/** A 0/1 matrix by rows: row i has ones at `columns[offsets[i]]` up to `columns[offsets[i + 1]]`. */
export interface Pattern {
  readonly offsets: Int32Array;
  readonly columns: Int32Array;
}

/**
 * For each id from 0 to below `entries`, its places in `ids`, in order. With it a GPU gathers where it would scatter.
 */
export function placesOf(ids: Int32Array, entries: number): Pattern {
  const isEntry = (id: number): boolean => id >= 0 && id < entries;
  const offsets = new Int32Array(entries + 2);
  for (const id of ids) if (isEntry(id)) offsets[id + 2]++;
  for (let id = 0; id < entries; id++) offsets[id + 2] += offsets[id + 1];
  const columns = new Int32Array(ids.length);
  for (let place = 0; place < ids.length; place++)
    if (isEntry(ids[place])) columns[offsets[ids[place] + 1]++] = place;
  return { offsets, columns };
}
