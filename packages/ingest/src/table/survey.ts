// A first pass over a table: which columns hold numbers, and with which decimal mark.
import { UserError } from '@millrace/core';
import { dateIn } from '@millrace/core/internal';
import {
  type Cell,
  type DecimalMark,
  isNoNumber,
  type IsMissing,
  nameIn,
  numberIn,
  quoted,
  readings,
} from './cells.js';
import { placeIn, type Row, type TableFile } from './table-file.js';
import { type Sighting, TextShapes } from './text-shapes.js';

/** A column with more different numbers than this is no list of codes. */
const MOST_CODES = 12;
/** Text in no more than this share of a column of numbers is taken for a slip, and is reported. */
export const STRAY_SHARE = 0.1;
const LEAST_STAMP = 19_000_101;

/** One column of one file. */
export class ColumnSurvey {
  numbers = 0;
  texts = 0;
  /** Words such as "none", which among numbers are gaps. */
  gaps = 0;
  /** Numbers that could be dates, such as 20240305 or a Unix time. */
  stamps = 0;
  readonly codes = new Set<number>();
  readonly shapes = new TextShapes();
  isWhole = true;
  hasLeadingZero = false;
  least = Infinity;
  most = -Infinity;
  /** Whether every row's number is above the last. Rows may have been removed. */
  private rises = true;
  /** The first cell that is text, that needs each decimal mark, and that has another value with each. */
  readonly first: Partial<Record<'text' | DecimalMark | 'either', Sighting<Cell>>> = {};

  constructor(readonly table: Pick<TableFile, 'source' | 'separator'>) {}

  /** A measurement that the table is sorted by also rises, but seldom from 0 or 1 through most whole numbers. */
  get countsRows(): boolean {
    return this.rises && (this.least === 0 || this.least === 1) && this.most <= 2 * this.numbers;
  }

  add(cell: Cell, line: number): void {
    const [point, comma] = readings(cell);
    const value = Number.isNaN(point) ? comma : point;
    this.rises &&= value > this.most;
    if (!Number.isNaN(value)) {
      this.isWhole &&= Number.isInteger(value);
      if (value >= 1 && typeof cell === 'string' && cell.startsWith('0')) this.hasLeadingZero = true;
      if (value < this.least) this.least = value;
      if (value > this.most) this.most = value;
      this.numbers++;
      if (value >= LEAST_STAMP && dateIn(nameIn(cell))) this.stamps++;
      if (this.codes.size <= MOST_CODES) this.codes.add(value);
      if (point !== comma)
        this.first[Number.isNaN(comma) ? '.' : Number.isNaN(point) ? ',' : 'either'] ??= { cell, line };
    } else if (isNoNumber(cell as string)) {
      this.gaps++;
    } else {
      this.texts++;
      this.shapes.add(cell as string, line);
      this.first.text ??= { cell, line };
    }
  }
}

/** Adds rows to the surveys of their `columns`. */
export function survey(
  surveys: readonly ColumnSurvey[],
  columns: readonly number[],
  rows: readonly Row[],
  isMissing: IsMissing,
): void {
  for (const { cells, line } of rows) {
    for (let i = 0; i < columns.length; i++)
      if (!isMissing(cells[columns[i]])) surveys[i].add(cells[columns[i]], line);
  }
}

/** Whether a column holds numbers, given its survey in each file. */
export function holdsNumbers(name: string, surveys: readonly ColumnSurvey[]): boolean {
  const total = (key: 'numbers' | 'texts' | 'gaps'): number =>
    surveys.reduce((sum, each) => sum + each[key], 0);
  const [numbers, texts] = [total('numbers'), total('texts')];
  if (texts === 0) return numbers > 0 || total('gaps') === 0;
  const isCodes = new Set(surveys.flatMap(({ codes }) => [...codes])).size <= MOST_CODES;
  if (isCodes || texts > STRAY_SHARE * (numbers + texts)) return false;
  const { table, first } = surveys.find((each) => each.texts > 0) as ColumnSurvey;
  const { cell, line } = first.text as Sighting<Cell>;
  throw new UserError(
    `${placeIn(table, line)}: ${quoted(cell)} is not a number, as the rest of the column ${quoted(name)} is. ` +
      'Correct it, or list it with --missing; or name the column with --text or --ignore. If it is the header, name the label or remove the lines above it.',
  );
}

/**
 * The decimal mark of each of one file's columns of numbers. It matters only for a cell such as 1,234, and is
 * then the one that the rest of its column needs, or else the rest of the file.
 */
export function decimalMarks(surveys: readonly ColumnSurvey[], given?: DecimalMark): DecimalMark[] {
  const neededBy = (some: readonly ColumnSurvey[]): DecimalMark[] =>
    (['.', ','] as const).filter((mark) => some.some(({ first }) => first[mark]));
  const inFile = neededBy(surveys);
  return surveys.map((column) => {
    const { table, first } = column;
    if (given || !first.either) return given ?? '.';
    const marks = [neededBy([column]), inFile].find((found) => found.length > 0) ?? [];
    if (marks.length === 1) return marks[0];
    const { cell, line } = first.either;
    // Where the comma is the decimal mark, spreadsheets separate cells by semicolons.
    if (marks.length === 0 && table.separator !== ';' && !String(cell).includes(',')) return '.';
    throw new UserError(
      `${placeIn(table, line)}: ${quoted(cell)} could be ${readings(cell).join(' or ')}. Say which with --decimal point or --decimal comma.`,
    );
  });
}

/** A function from a column's cells to what the shards and the model hold: a number or NaN, a name or ''. */
export function valueReader(
  table: TableFile,
  column: number,
  isMissing: IsMissing,
  mark: DecimalMark | undefined,
): (row: Row) => number | string {
  if (mark === undefined) return ({ cells }) => (isMissing(cells[column]) ? '' : nameIn(cells[column]));
  return ({ cells, line }) => {
    const cell = cells[column];
    if (isMissing(cell)) return NaN;
    const value = Math.fround(numberIn(cell, mark));
    if (Number.isFinite(value) || isNoNumber(String(cell))) return value;
    const cause = Number.isNaN(value) ? 'is not a number' : 'is too large';
    throw new UserError(
      `${placeIn(table, line)}: ${quoted(cell)} in the column ${quoted(table.names[column])} ${cause}. Correct it, or leave the cell empty.`,
    );
  };
}
