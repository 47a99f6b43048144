// The layout of an encoded row. A row is first a list of fields, which are plain numbers and what an exported model
// takes. Each of the network's inputs is then a simple function of a field.
import { type DatePart, PERIODS } from './dates.js';
import type { ColumnEncoding } from './encoding.js';

/** With none of the options, it is the column's number. NaN is a missing value. */
export interface TableField {
  readonly name: string;
  /** The field is an index into these, or -1. */
  readonly categories?: readonly string[];
  readonly part?: DatePart;
  /** The field is 1 if the text has this word or prefix, and else 0. */
  readonly word?: string;
  readonly prefix?: string;
}

/** All but `missing` are 0 where the field is missing. */
export type TableInput = { readonly field: number } & (
  | { readonly kind: 'scaled'; readonly mean: number; readonly deviation: number; readonly minus?: number }
  | { readonly kind: 'equals'; readonly value: number }
  | { readonly kind: 'sine'; readonly period: number; readonly phase: number }
  | { readonly kind: 'missing' }
);

function fieldsOf(column: ColumnEncoding): TableField[] {
  const { name } = column;
  if (column.kind === 'number') return [{ name }];
  if (column.kind === 'date') return column.parts.map(({ part }) => ({ name, part }));
  const { categories, terms } = column;
  const ofTerm = (term: string): TableField =>
    terms?.kind === 'words' ? { name, word: term } : { name, prefix: term };
  return [{ name, categories }, ...(terms?.known.map(ofTerm) ?? [])];
}

/** `first` is the column's first field, and `daysOf` finds that of another column's days. */
function inputsOf(column: ColumnEncoding, first: number, daysOf: (name: string) => number): TableInput[] {
  const equals = (value: number, field = first): TableInput => ({ kind: 'equals', field, value });
  if (column.kind === 'number') {
    const { mean, deviation, codes = [] } = column;
    return [{ kind: 'scaled', field: first, mean, deviation }, ...codes.map((code) => equals(code))];
  }
  if (column.kind === 'text') {
    const terms = column.terms?.known.map((_, i) => equals(1, first + 1 + i)) ?? [];
    return [...column.categories.map((_, i) => equals(i)), ...terms];
  }
  const parts = column.parts.flatMap(({ part, mean, deviation }, i): TableInput[] => {
    const [field, period] = [first + i, PERIODS[part]];
    const waves = period
      ? [0, Math.PI / 2].map((phase) => ({ kind: 'sine' as const, field, period, phase }))
      : [];
    return [{ kind: 'scaled', field, mean, deviation }, ...waves];
  });
  const elapsed = column.since.map(({ name, mean, deviation }): TableInput => {
    return { kind: 'scaled', field: daysOf(column.name), minus: daysOf(name), mean, deviation };
  });
  return [...parts, ...elapsed];
}

export interface TableLayout {
  readonly fields: TableField[];
  readonly inputs: TableInput[];
  /** Where each column's fields and inputs start, and then where they all end. */
  readonly starts: { readonly field: number; readonly input: number }[];
}

export function layoutOf(columns: readonly ColumnEncoding[]): TableLayout {
  const byColumn = columns.map(fieldsOf);
  const fields = byColumn.flat();
  const daysOf = (column: string): number =>
    fields.findIndex(({ name, part }) => name === column && part === 'days');
  const starts = [{ field: 0, input: 0 }];
  const inputs = columns.flatMap((column, i) => {
    const { field, input } = starts[i];
    const own = inputsOf(column, field, daysOf);
    if (column.missing) own.push({ kind: 'missing', field });
    starts.push({ field: field + byColumn[i].length, input: input + own.length });
    return own;
  });
  return { fields, inputs, starts };
}
