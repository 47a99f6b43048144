// Where a delimited file's table starts, how wide it is and whether it has a header, judged from its first rows.
import { sum } from '@millrace/core/lean';
import { isNoNumber, isNumber, type IsMissing } from './cells.js';

/** With fewer rows than this, a value that occurs once says nothing. */
const ROWS_TO_SEE_REPEATS = 12;
/** How far down a header is looked for by its names. */
const MOST_ROWS_ABOVE = 50;

export interface LayoutHints {
  /** Decides the matter, if given. */
  readonly header?: boolean;
  /** Names that a header would hold. */
  readonly names?: readonly string[];
  /** A file whose header is this name alone has one column, whatever its lines hold. */
  readonly onlyColumn?: string;
  readonly isMissing: IsMissing;
}

export interface Layout {
  /** The rows above the table, such as a title. */
  readonly above: number;
  readonly width: number;
  readonly header?: string[];
}

/** Names match whatever their case, and whether spaces or underscores part their words. */
export const looseName = (name: string): string =>
  name
    .normalize()
    .toLowerCase()
    .replace(/[\s_]+/g, ' ')
    .trim();

/** The cells up to the last that holds something. */
export const extentOf = (row: readonly unknown[]): number => row.findLastIndex((cell) => cell !== '') + 1;

const filledIn = (row: readonly unknown[]): number =>
  row.reduce<number>((filled, cell) => filled + Number(cell !== ''), 0);

export const isSameRow = (a: readonly unknown[], b: readonly unknown[]): boolean =>
  a.length === b.length && a.every((cell, column) => cell === b[column]);

/** Of equally common values, the largest. */
function commonest(values: readonly number[]): number {
  const counts = new Map<number, number>();
  for (const value of values) counts.set(value, (counts.get(value) ?? 0) + 1);
  return [...counts].sort(([a, timesA], [b, timesB]) => timesB - timesA || b - a)[0][0];
}

/**
 * Each column votes. Text above numbers, or above values that repeat while it does not, speaks for a header; a
 * value that comes again below speaks against one.
 */
function votesForHeader([first, ...rest]: readonly string[][], isMissing: IsMissing): number[] {
  // What pandas writes for columns without names.
  const numbered = first[0] === '' ? first.slice(1) : first;
  if (numbered.length > 2 && numbered.every((cell, i) => cell === String(i))) return first.map(() => 1);
  const body = rest.filter((row) => !isSameRow(row, first));
  return first.map((cell, column) => {
    const below = body.map((row) => row[column] ?? '').filter((other) => !isMissing(other));
    if (isMissing(cell) || isNoNumber(cell) || below.length === 0) return 0;
    const distinct = new Set(below);
    if (distinct.has(cell)) return -1;
    if (isNumber(cell)) return 0;
    if (below.filter(isNumber).length > 0.75 * below.length) return 1;
    return Number(below.length >= ROWS_TO_SEE_REPEATS && distinct.size <= below.length / 3);
  });
}

/** The row near the top that has the most of the names, unless they are values there. -1 if there is none. */
function namedRow(
  rows: readonly string[][],
  isAbove: (row: string[]) => boolean,
  hints: LayoutHints,
): number {
  const wanted = new Set(hints.names?.map(looseName));
  const isWanted = (cell: string): boolean => wanted.has(looseName(cell));
  const matches = rows
    .slice(0, MOST_ROWS_ABOVE)
    .map((row) => (isAbove(row) ? 0 : row.filter(isWanted).length));
  const most = Math.max(...matches);
  if (most === 0) return -1;
  const found = matches.indexOf(most);
  const votes = votesForHeader(rows.slice(found), hints.isMissing);
  return sum(votes) < 0 && votes[rows[found].findIndex(isWanted)] < 0 ? -1 : found;
}

export function layoutOf(rows: readonly string[][], hints: LayoutHints): Layout {
  const several = rows.filter((row) => filledIn(row) > 1);
  const length = commonest((several.length > 0 ? several : rows).map((row) => row.length));
  const usual = rows.filter((row) => row.length === length);
  const usuallyFilled = commonest(usual.map(filledIn));
  // Spreadsheets pad every row to the widest, titles too.
  const extent = Math.max(...usual.map(extentOf));
  const isAbove = (row: string[]): boolean =>
    row.length < extent - 1 ||
    (filledIn(row) === 1 && extent > 1) ||
    (extentOf(row) <= extent / 2 && filledIn(row) <= usuallyFilled / 2) ||
    (row[0].startsWith('#') && row.length !== length) ||
    // scikit-learn's files start with their rows, their features and their classes' names.
    (/^\d+$/.test(row[0]) &&
      row[1] === String(extent - 1) &&
      extentOf(row) > 3 &&
      !row.slice(2).some(isNumber));

  const named = hints.header === false ? -1 : namedRow(rows, isAbove, hints);
  const above =
    named >= 0
      ? named
      : Math.max(
          0,
          rows.findIndex((row) => !isAbove(row)),
        );
  const first = rows[above];
  const hasHeader =
    hints.header ?? (named >= 0 || sum(votesForHeader(rows.slice(above), hints.isMissing)) > 0);
  // Without a header, a last column that happens to be empty here may be filled further down.
  if (!hasHeader) return { above, width: length };
  // R writes no name above its row names.
  const hasRowNames =
    first.length === extent - 1 && new Set(usual.map(([cell]) => cell)).size === usual.length;
  const header = hasRowNames ? ['', ...first] : first;
  const width = Math.max(extent, extentOf(header));
  return { above, width, header: Array.from({ length: width }, (_, column) => header[column] ?? '') };
}
