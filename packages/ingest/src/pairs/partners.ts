// Which row of the target's file goes with each of the source's: the one with its id, or else the one in its place.
import { UserError } from '@millrace/core';
import { fingerprintOf } from '../fingerprint.js';
import { isIdName, isRowLabel } from '../inputs/column-names.js';
import type { Vectors } from './vectors.js';

/** In place of a column's name. */
export const BY_POSITION = 'position';

export interface Partners {
  readonly column: string;
  /** For each source row the target's, or -1. Absent if the ids are in the same order. */
  readonly rows?: Int32Array;
}

interface SortedIds {
  /** Hashes, in the file's order. */
  readonly ids: BigUint64Array;
  readonly order: Uint32Array;
  readonly areDistinct: boolean;
}

async function sortedIds(file: Vectors, column: string): Promise<SortedIds> {
  const ids = new BigUint64Array(file.rows);
  let row = 0;
  for await (const some of file.ids?.get(column)?.() ?? [])
    for (const id of some) ids[row++] = fingerprintOf(id);
  const order = new Uint32Array(ids.length)
    .map((_, i) => i)
    .sort((a, b) => (ids[a] < ids[b] ? -1 : Number(ids[a] > ids[b])));
  return { ids, order, areDistinct: order.every((at, i) => i === 0 || ids[at] !== ids[order[i - 1]]) };
}

function join(source: SortedIds, target: SortedIds): Int32Array {
  const rows = new Int32Array(source.ids.length).fill(-1);
  let at = 0;
  for (const row of source.order) {
    while (at < target.order.length && target.ids[target.order[at]] < source.ids[row]) at++;
    if (target.ids[target.order[at]] === source.ids[row]) rows[row] = target.order[at];
  }
  return rows;
}

/** The columns that both files have, or else the one id column of each. */
function candidates(source: Vectors, target: Vectors, given?: string): [string, string][] {
  const [ours, theirs] = [source, target].map(({ ids }) => [...(ids?.keys() ?? [])]);
  if (given !== undefined) {
    const lacking = [source, target].find(({ ids }) => !ids?.has(given));
    if (lacking)
      throw new UserError(
        `${lacking.name} has no column "${given}" of text or whole numbers, which --pair-by names.`,
      );
    return [[given, given]];
  }
  const shared = ours.filter((name) => theirs.includes(name)).map((name): [string, string] => [name, name]);
  const [own, other] = [ours, theirs].map((names) => (names.length === 1 ? names : names.filter(isIdName)));
  const haveOneEach = own.length === 1 && other.length === 1 && own[0] !== other[0];
  return haveOneEach ? [...shared, [own[0], other[0]]] : shared;
}

/** `undefined` if the rows go by their places. `given` is a column's name, or `BY_POSITION`. */
export async function partnersOf(
  source: Vectors,
  target: Vectors,
  given?: string,
): Promise<Partners | undefined> {
  if (given === BY_POSITION) return undefined;
  const refusal = (cause: string): UserError =>
    new UserError(
      `${source.name} and ${target.name} ${cause}. Name the column that pairs their rows with --pair-by, or give --pair-by ${BY_POSITION}.`,
    );
  const found: Partners[] = [];
  for (const [column, other] of candidates(source, target, given)) {
    const [ours, theirs] = [await sortedIds(source, column), await sortedIds(target, other)];
    const mustPair = given !== undefined || (isIdName(column) && isIdName(other));
    if (source.rows === target.rows && ours.ids.every((id, row) => id === theirs.ids[row])) {
      if (ours.areDistinct) found.push({ column });
    } else if (!ours.areDistinct || !theirs.areDistinct) {
      if (mustPair) throw refusal(`differ in "${column}", whose values repeat`);
    } else {
      const rows = join(ours, theirs);
      const paired = rows.reduce((count, row) => count + Number(row >= 0), 0);
      if (paired === 0 && mustPair) throw refusal(`have no value of "${column}" in common`);
      if (mustPair || paired >= Math.min(source.rows, target.rows) / 2) found.push({ column, rows });
    }
  }
  const named = found.filter(({ column }) => !isRowLabel(column));
  const [first, ...others] = named.length > 0 ? named : found;
  const rival = others.find(({ rows }) =>
    rows && first.rows ? rows.some((row, i) => row !== first.rows?.[i]) : rows !== first.rows,
  );
  if (rival) throw refusal(`pair up in one way by "${first.column}" and in another by "${rival.column}"`);
  return first;
}
