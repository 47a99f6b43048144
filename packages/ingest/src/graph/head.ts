// The first rows of an edge table, and the layout that is worked out from them.
import { UserError } from '@millrace/core';

export type Format =
  'combo' | 'ppi' | 'targets' | 'mono' | 'categories' | 'triples' | 'edges' | 'nodes' | 'configured';

/** Columns count from 0. */
export interface Layout {
  readonly format: Format;
  /** Which of the rows is the header, or -1. */
  readonly headerAt: number;
  /** The header's cells. */
  readonly names?: readonly string[];
  readonly width: number;
  readonly row: number;
  readonly column: number;
  readonly relation?: number;
  readonly label?: number;
  /** Of the two ends, where they differ or the user has named one. */
  readonly types?: readonly [string, string];
  /** The first row is read as an edge, but only the whole graph can show that it is one. */
  readonly mayHaveHeader?: boolean;
}

export interface Head {
  readonly source: string;
  readonly rows: readonly (readonly string[])[];
  readonly lines: readonly number[];
}

/** How far down a header is looked for. */
export const HEADER_ROWS = 30;

export const GIVE_COLUMNS = 'Name them with --columns SOURCE,TARGET or --columns HEAD,RELATION,TAIL';

/** A column's name without case, spaces, punctuation or a leading `#`. */
export const plain = (name: string): string => name.toLowerCase().replace(/[^\p{L}\p{N}]/gu, '');

export const withoutTrailingBlanks = (row: readonly string[]): readonly string[] =>
  row.slice(0, row.findLastIndex(Boolean) + 1);

/** An id may start with `#`, so a comment needs a space after it. */
export const isComment = ([first]: readonly string[]): boolean => /^[#%]+( |$)/.test(first);

/** Where spaces separate cells, the `#` before a header is a cell of its own. */
export const cellsOf = (row: readonly string[]): readonly string[] =>
  withoutTrailingBlanks(/^[#%]$/.test(row[0]) ? row.slice(1) : row);

export function commonestWidth(rows: Head['rows']): number {
  const widths = rows.slice(0, HEADER_ROWS).map((row) => withoutTrailingBlanks(row).length);
  const votes = (width: number): number => widths.filter((other) => other === width && width > 1).length;
  return widths.reduce((best, width) => (votes(width) > votes(best) ? width : best), widths[0]);
}

/** The rows that are as wide as most. */
export function tableRows(head: Head): Head['rows'] {
  const rows = head.rows.filter((row) => !isComment(row));
  const width = commonestWidth(rows);
  return rows.filter((row) => withoutTrailingBlanks(row).length === width);
}

export const valuesIn = (rows: Head['rows'], column: number): Set<string> =>
  new Set(rows.map((row) => row[column]));

export function faultAt({ source, lines }: Head, at: number, cause: string): UserError {
  return new UserError(`${source}, line ${lines[Math.max(0, at)]}: ${cause}.`);
}

export function lacks(head: Head, at: number, name: string, wayOut: string): UserError {
  const found = cellsOf(head.rows[at]).join(', ').slice(0, 200);
  return faultAt(head, at, `there is no column "${name}" among ${found}. ${wayOut}`);
}
