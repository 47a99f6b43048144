// CSV and the like as a table, without the titles, notes and totals that people put around it.
import { UserError } from '@millrace/core';
import { sum } from '@millrace/core/lean';
import type { DelimitedRows } from '../inputs/delimited.js';
import type { Skipped } from '../skip.js';
import { isNumber, quoted } from './cells.js';
import { extentOf, isSameRow, type LayoutHints, layoutOf } from './layout.js';
import { columnNames, type Piece, placeIn, type Row, type TableFile } from './table-file.js';

/** How much of the start the layout is judged from. */
const SAMPLE = { rows: 500, cells: 100_000 };
const TOTAL = /^((grand |sub)?totals?|sum|average|mean):?$/i;

/** The caller ends `reader`. */
export async function delimitedTable(
  source: string,
  reader: AsyncGenerator<DelimitedRows>,
  hints: LayoutHints,
): Promise<TableFile> {
  const start: DelimitedRows[] = [];
  const isEnough = (): boolean =>
    sum(start.map(({ rows }) => rows.length)) >= SAMPLE.rows ||
    (start.length > 4 && sum(start.flatMap(({ rows }) => rows.map((row) => row.length))) >= SAMPLE.cells);
  for (let next; !isEnough() && !(next = await reader.next()).done;) start.push(next.value);
  if (start.length === 0) throw new UserError(`${source} is empty.`);
  const [sample, lines] = [start.flatMap(({ rows }) => rows), start.flatMap(({ lines }) => lines)];
  const { above, width, header } = layoutOf(sample.slice(0, SAMPLE.rows), hints);
  const { separator } = start[0];
  const firstLine = lines[above] + (header ? 1 : 0);
  const headerRow = header && sample[above];

  const leaveOut = (line: number, detail: string): Skipped => ({
    source: `${source}:${line}`,
    reason: 'ignored',
    detail,
  });
  function whyNoRow(cells: string[]): string | undefined {
    if (headerRow && isSameRow(cells, headerRow)) return 'it repeats the header';
    const isShort = cells.length < width;
    const isNote =
      (extentOf(cells) === 1 && (width > 2 || isShort) && !isNumber(cells[0])) ||
      (cells[0].startsWith('#') && cells.length !== width);
    return isNote ? `it is a note, not a row: ${quoted(cells[0])}` : undefined;
  }
  function requireWidth(cells: string[], line: number): void {
    if (cells.length >= width && extentOf(cells) <= width) return;
    const advice =
      cells.length < width
        ? 'Complete or remove the row; a missing value is an empty cell'
        : `Put quotes around any cell that holds ${quoted(separator)}`;
    throw new UserError(
      `${placeIn({ source, separator }, line)}: the row has ${cells.length} cells, but the table has ${width} columns. ${advice}.`,
    );
  }

  async function* pieces(): AsyncGenerator<Piece> {
    // The first row that is named like a total waits here, and is one if no row follows it.
    let total: Row | undefined;
    let hasSeenTotal = false;
    for (let piece; (piece = start.shift() ?? ((await reader.next()).value as DelimitedRows | undefined));) {
      const [rows, leftOut]: [Row[], Skipped[]] = [[], []];
      for (const [i, cells] of piece.rows.entries()) {
        const line = piece.lines[i];
        if (line < firstLine) continue;
        const why = whyNoRow(cells);
        if (why) {
          leftOut.push(leaveOut(line, why));
          continue;
        }
        requireWidth(cells, line);
        if (total) rows.push(total);
        total = !hasSeenTotal && line > firstLine && TOTAL.test(cells[0]) ? { cells, line } : undefined;
        hasSeenTotal ||= TOTAL.test(cells[0]);
        if (!total) rows.push({ cells, line });
      }
      yield { rows, leftOut };
    }
    if (total) yield { rows: [], leftOut: [leaveOut(total.line, 'it is a row of totals')] };
  }

  const names = columnNames(source, header ?? Array<string>(width).fill(''));
  return {
    source,
    names,
    hasHeader: Boolean(header),
    separator,
    startsAt: above > 0 ? lines[above] : undefined,
    pieces,
  };
}
