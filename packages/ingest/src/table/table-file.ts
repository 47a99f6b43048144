// A user's table, in any format, as named columns and rows of cells.
import { UserError } from '@millrace/core';
import { detached } from '../inputs/delimited.js';
import type { Skipped } from '../skip.js';
import { type Cell, quoted } from './cells.js';
import { looseName } from './layout.js';

const MAX_COLUMNS = 2 ** 16;

export interface Row {
  readonly cells: readonly Cell[];
  /** From 1. In Parquet it counts rows. */
  readonly line: number;
}

export interface Piece {
  readonly rows: readonly Row[];
  /** Notes, totals and repeated headers among them. */
  readonly leftOut: readonly Skipped[];
}

export interface TableFile {
  readonly source: string;
  /** All different. */
  readonly names: readonly string[];
  readonly hasHeader: boolean;
  /** Of delimited text. */
  readonly separator?: string;
  /** The line on which the table starts, if other lines come before it. */
  readonly startsAt?: number;
  /** Once only. `columns` are those whose cells will be looked at. */
  pieces(columns: readonly number[]): AsyncIterable<Piece>;
}

type NamedColumns = Pick<TableFile, 'source' | 'names' | 'hasHeader'>;

export const placeIn = (
  { source, separator }: Pick<TableFile, 'source' | 'separator'>,
  line: number,
): string => `${source}, ${separator === undefined ? 'row' : 'line'} ${line}`;

export const unnamed = (column: number): string => `column ${column}`;

/** A name for each column: a missing one by its index, and a repeated one with its index. */
export function columnNames(source: string, header: readonly string[]): string[] {
  if (header.length > MAX_COLUMNS)
    throw new UserError(`${source} has ${header.length} columns, and the limit is ${MAX_COLUMNS}.`);
  const seen = new Set<string>();
  return header.map((cell, column) => {
    const name = cell === '' ? unnamed(column) : seen.has(cell) ? `${cell} (${unnamed(column)})` : cell;
    seen.add(cell);
    return detached(name);
  });
}

/** A function from a name to its column. An exact match goes before a loose one. */
export function columnFinder(names: readonly string[]): (name: string) => number | undefined {
  const exact = new Map(names.map((name, column) => [name, column]));
  const loose = new Map(names.map((name, column) => [looseName(name), column] as const).reverse());
  return (name) => exact.get(name) ?? loose.get(looseName(name));
}

export function listed(names: readonly string[], most = 12): string {
  const shown = names.slice(0, most).map(quoted).join(', ');
  return names.length > most ? `${shown} and ${names.length - most} more` : shown;
}

export const isIndex = (text: string): boolean => /^-?\d+$/.test(text);

export function describeColumns({ names, hasHeader }: NamedColumns): string {
  const indices = `an index from 0 to ${names.length - 1}, or -1 for the last`;
  return hasHeader
    ? `Its columns are ${listed(names)}. Give one of them, or ${indices}.`
    : `It has ${names.length} columns and seems to have no header. Give ${indices}; or --header, if it has one.`;
}

/** The column that a flag gives by name, or by an index from 0 or, below 0, from the end. */
export function chosenColumn(table: NamedColumns, flag: string, given: string): number {
  const { source, names } = table;
  const byName = table.hasHeader ? columnFinder(names)(given) : undefined;
  const byIndex = isIndex(given) ? [...names.keys()].at(Number(given)) : undefined;
  const column = byName ?? byIndex;
  if (column === undefined)
    throw new UserError(
      `${source} has no column ${quoted(given)}, which ${flag} names. ${describeColumns(table)}`,
    );
  const twin = names.findIndex((name, other) => name === `${names[column]} (${unnamed(other)})`);
  const other = byIndex ?? (twin < 0 ? column : twin);
  if (other !== column) {
    throw new UserError(
      `${source}: ${flag} ${given} could mean two columns. Count from the end: ${column - names.length} or ${other - names.length}.`,
    );
  }
  return column;
}

export const labelNeeded = (table: TableFile): UserError =>
  new UserError(
    `Say with --label which column of ${table.source} holds the classes. ${describeColumns(table)}`,
  );
