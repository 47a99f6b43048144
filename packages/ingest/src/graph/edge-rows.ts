// The rows of an edge table that fit its layout. The others are reported with their lines.
import { readDelimited, type TextSource } from '../inputs/delimited.js';
import { type Head, isComment, type Layout, plain, withoutTrailingBlanks } from './head.js';
import { areWholeNumbers, unformatted, whyNoId } from './ids.js';

export interface EdgeRows {
  readonly layout: Layout;
  readonly rows: string[][];
  readonly lines: number[];
}

function problemWith(row: string[], layout: Layout, separator: string): string | undefined {
  const { width, label, relation } = layout;
  if (row.length > width && label === width - 1) {
    // A name in the last column may hold the separator without quotes, as in SNAP's files.
    row[label] = withoutTrailingBlanks(row.slice(label)).join(`${separator} `);
  } else if (row.length < width || (row.length > width && withoutTrailingBlanks(row).length > width)) {
    return `it has ${row.length} ${row.length === 1 ? 'cell' : 'cells'} where the table has ${width}`;
  }
  if (relation !== undefined && !row[relation]) return 'the relation is empty';
  return whyNoId(row[layout.row]) ?? whyNoId(row[layout.column]);
}

/** NetworkX ends each edge with a Python dict, whose commas and spaces pass for separators. */
function withoutAttributes(row: string[]): string[] {
  if (!row[row.length - 1].endsWith('}')) return row;
  return row.at(2)?.startsWith('{') ? row.slice(0, 2) : (/^(\S+)\s+(\S+)\s+\{/.exec(row[0])?.slice(1) ?? row);
}

/** Titles above the header, comments and repeats of the header are passed over. */
export async function* edgeRows(
  input: TextSource,
  locate: (head: Head) => Layout,
  onRagged: (line: number, problem: string) => void,
): AsyncGenerator<EdgeRows> {
  let layout: Layout | undefined;
  let header: readonly string[] = [];
  let numeric: number[] | undefined;
  for await (const read of readDelimited(input, { spaces: true })) {
    const piece = { ...read, rows: read.rows.map(withoutAttributes) };
    if (!layout && piece.rows.every(isComment)) continue;
    const first = layout ? 0 : (layout = locate({ ...piece, source: input.source })).headerAt + 1;
    if (first > 0) header = piece.rows[first - 1];
    if (layout.format === 'nodes') {
      yield { layout, rows: [], lines: [] };
      return;
    }
    const { row: rowAt, column: columnAt } = layout;
    const [rows, lines]: [string[][], number[]] = [[], []];
    for (let i = first; i < piece.rows.length; i++) {
      const row = piece.rows[i];
      const isMarked = row[0][0] === '#' || row[0][0] === '%';
      if (isMarked && isComment(row)) continue;
      const problem = problemWith(row, layout, piece.separator);
      if (problem) {
        if (!isMarked) onRagged(piece.lines[i], problem);
      } else if (row[columnAt] !== header[columnAt] || plain(row[rowAt]) !== plain(header[rowAt])) {
        rows.push(row);
        lines.push(piece.lines[i]);
      }
    }
    if (rows.length > 0)
      numeric ??= [rowAt, columnAt].filter((at) => areWholeNumbers(rows.map((row) => row[at])));
    for (const at of numeric ?? []) for (const row of rows) row[at] = unformatted(row[at]);
    yield { layout, rows, lines };
  }
}
