// New rows for a trained model, read as its training table was.
import { UserError } from '@millrace/core';
import type { TableEncoding } from '@millrace/core/internal';
import { listFiles, type ReadOptions } from '../inputs/list-files.js';
import type { Skipped } from '../skip.js';
import { type DecimalMark, missingTest, quoted } from './cells.js';
import { ColumnSurvey, decimalMarks, survey, valueReader } from './survey.js';
import { columnFinder, listed, type TableFile, unnamed } from './table-file.js';
import { tablesIn } from './tables.js';

export interface ReadUnlabelledOptions extends ReadOptions {
  readonly header?: boolean;
  readonly decimal?: DecimalMark;
  /** Told of the lines that are taken for titles, notes or totals. */
  readonly onSkip?: (skipped: Skipped) => void;
}

export interface RawRow {
  /** The file, a colon and the line. */
  readonly source: string;
  /** For each of the encoding's columns: a number or NaN, a text or ''. */
  readonly values: (number | string)[];
}

/** Where the table has each of the model's columns: by name, or else by position, with the label or without. */
function placesIn(table: TableFile, { columns, header, label }: TableEncoding): number[] {
  const names = columns.map(({ name }) => name);
  const hasNames = header.some((name, column) => name !== unnamed(column));
  const layouts = [header, header.filter((name) => name !== label), names];
  const layout =
    table.hasHeader && hasNames ? table.names : layouts.find(({ length }) => length === table.names.length);
  if (!layout) {
    throw new UserError(
      `${table.source} has ${table.names.length} columns, but the model's table had ${header.length} with the label` +
        (hasNames ? `. Add a header that names ${listed(names)}.` : ', which may be left out.'),
    );
  }
  const find = columnFinder(layout);
  return names.map((name) => {
    const place = find(name);
    if (place !== undefined) return place;
    throw new UserError(
      `${table.source} has no column ${quoted(name)}, which the model reads. Its columns are ${listed(table.names)}.`,
    );
  });
}

/** Every row of the inputs, in order. A label column is not needed, and is not looked at. */
export async function* readUnlabelled(
  inputs: readonly string[],
  encoding: TableEncoding,
  options: ReadUnlabelledOptions = {},
): AsyncGenerator<RawRow> {
  const files = await listFiles(inputs, options);
  const isMissing = missingTest(encoding.missing);
  const hints = { header: options.header, isMissing, names: encoding.columns.map(({ name }) => name) };
  const isNumbers = encoding.columns.map(({ kind }) => kind === 'number');

  const marksByFile: DecimalMark[][] = [];
  for await (const { table } of tablesIn(files, inputs, hints)) {
    const columns = placesIn(table, encoding).filter((_, i) => isNumbers[i]);
    const surveys = columns.map(() => new ColumnSurvey(table));
    for await (const { rows } of table.pieces(columns)) survey(surveys, columns, rows, isMissing);
    marksByFile.push(decimalMarks(surveys, options.decimal));
  }
  for await (const { table } of tablesIn(files, inputs, hints)) {
    const [columns, marks] = [placesIn(table, encoding), marksByFile.shift()?.values()];
    const readers = columns.map((column, i) =>
      valueReader(table, column, isMissing, isNumbers[i] ? marks?.next().value : undefined),
    );
    if (table.startsAt)
      options.onSkip?.({
        source: `${table.source}:1`,
        reason: 'ignored',
        detail: `the table starts on line ${table.startsAt}`,
      });
    for await (const { rows, leftOut } of table.pieces(columns)) {
      for (const skipped of leftOut) options.onSkip?.(skipped);
      for (const row of rows)
        yield { source: `${table.source}:${row.line}`, values: readers.map((read) => read(row)) };
    }
  }
}
