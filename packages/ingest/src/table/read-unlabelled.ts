// New rows for a trained model, read as its training table was.
import { UserError } from '@millrace/core';
import { DATE_ORDERS, dateIn, type DateOrder, type TableEncoding } from '@millrace/core/internal';
import { detached } from '../inputs/delimited.js';
import { listFiles, type ReadOptions } from '../inputs/list-files.js';
import type { Skipped } from '../skip.js';
import { type DecimalMark, missingTest, quoted } from './cells.js';
import { ColumnSurvey, decimalMarks, survey, valueReader } from './survey.js';
import {
  chosenColumn,
  columnFinder,
  listed,
  placeIn,
  type Row,
  type TableFile,
  unnamed,
} from './table-file.js';
import { tablesIn } from './tables.js';

export interface ReadUnlabelledOptions extends ReadOptions {
  readonly header?: boolean;
  readonly decimal?: DecimalMark;
  /** The column that names a row, if not the training table's. */
  readonly id?: string;
  /** Told of the lines that are taken for titles, notes or totals. */
  readonly onSkip?: (skipped: Skipped) => void;
}

export interface RawRow {
  /** The file, a colon and the line. */
  readonly source: string;
  /** As the file has it. */
  readonly id?: string;
  /** For each of the encoding's columns: a number or NaN, a text or ''. */
  readonly values: (number | string)[];
}

/** Finds a column of the training table: by name, or else by position, with the label or without. */
function finderIn(
  table: TableFile,
  { columns, header, label }: TableEncoding,
): (name: string) => number | undefined {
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
  return columnFinder(layout);
}

function placesIn(table: TableFile, encoding: TableEncoding): number[] {
  const find = finderIn(table, encoding);
  return encoding.columns.map(({ name }) => {
    const place = find(name);
    if (place !== undefined) return place;
    throw new UserError(
      `${table.source} has no column ${quoted(name)}, which the model reads. Its columns are ${listed(table.names)}.`,
    );
  });
}

function idPlaceIn(table: TableFile, encoding: TableEncoding, given?: string): number | undefined {
  if (given !== undefined) return chosenColumn(table, '--id', given);
  return encoding.id === undefined ? undefined : finderIn(table, encoding)(encoding.id);
}

/** A spreadsheet saves dates as its own count of days once their cells have lost their format. */
function refuseDayCounts(
  table: TableFile,
  column: number,
  { numbers, stamps, texts, most }: ColumnSurvey,
): void {
  if (numbers === 0 || stamps + texts > 0 || most <= 0) return;
  throw new UserError(
    `${table.source}: the column ${quoted(table.names[column])} holds numbers such as ${most}, but the model reads dates from it. Write them as 2024-01-31.`,
  );
}

/** Refuses a date that has its day and month the other way round, since the dates before it were then misread. */
function dateReader(table: TableFile, read: (row: Row) => number | string, order?: DateOrder): typeof read {
  return (row) => {
    const text = read(row) as string;
    const fitting = dateIn(text, order) ? [] : DATE_ORDERS.filter((other) => dateIn(text, other));
    if (fitting.length === 0) return text;
    const problem = order
      ? `does not have the ${order === 'dmy' ? 'day' : 'month'} first`
      : "is not written as the training table's dates were";
    throw new UserError(
      `${placeIn(table, row.line)}: ${quoted(text)} ${problem}. Say how to read it with ${fitting.map((other) => `--dates ${other}`).join(' or ')}.`,
    );
  };
}

/** Every row of the inputs, in order. A label column is not needed, and is not looked at. */
export async function* readUnlabelled(
  inputs: readonly string[],
  encoding: TableEncoding,
  options: ReadUnlabelledOptions = {},
): AsyncGenerator<RawRow> {
  const files = await listFiles(inputs, options);
  const isMissing = missingTest(encoding.missing);
  const names = encoding.columns.map(({ name }) => name);
  const hints = {
    header: options.header,
    isMissing,
    names,
    onlyColumn: names.length === 1 ? names[0] : undefined,
  };

  const marksByFile: DecimalMark[][] = [];
  for await (const { table } of tablesIn(files, inputs, hints)) {
    const places = placesIn(table, encoding);
    const [numbers, dates] = ['number', 'date'].map((kind) =>
      places.filter((_, i) => encoding.columns[i].kind === kind),
    );
    const columns = [...numbers, ...dates];
    const surveys = columns.map(() => new ColumnSurvey(table));
    for await (const { rows } of table.pieces(columns)) survey(surveys, columns, rows, isMissing);
    dates.forEach((column, i) => refuseDayCounts(table, column, surveys[numbers.length + i]));
    marksByFile.push(decimalMarks(surveys.slice(0, numbers.length), options.decimal));
  }
  for await (const { table } of tablesIn(files, inputs, hints)) {
    const [columns, marks] = [placesIn(table, encoding), marksByFile.shift()?.values()];
    const readers = encoding.columns.map((column, i) => {
      const read = valueReader(
        table,
        columns[i],
        isMissing,
        column.kind === 'number' ? marks?.next().value : undefined,
      );
      return column.kind === 'date' ? dateReader(table, read, column.order) : read;
    });
    const idAt = idPlaceIn(table, encoding, options.id);
    if (table.startsAt)
      options.onSkip?.({
        source: `${table.source}:1`,
        reason: 'ignored',
        detail: `the table starts on line ${table.startsAt}`,
      });
    for await (const { rows, leftOut } of table.pieces(idAt === undefined ? columns : [...columns, idAt])) {
      for (const skipped of leftOut) options.onSkip?.(skipped);
      for (const row of rows)
        yield {
          source: `${table.source}:${row.line}`,
          ...(idAt !== undefined && { id: detached(String(row.cells[idAt])) }),
          values: readers.map((read) => read(row)),
        };
    }
  }
}
