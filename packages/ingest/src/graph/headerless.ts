// The layout of an edge table whose header, if it has one, holds none of the usual names.
import { basename } from 'node:path';
import { isIdName, wordsOf } from '../inputs/column-names.js';
import { cellsOf, faultAt, GIVE_COLUMNS, type Head, type Layout, tableRows, valuesIn } from './head.js';
import { namesANode } from './node-types.js';

type Rows = Head['rows'];
type Ends = Pick<Layout, 'row' | 'column' | 'relation'>;

const ATTRIBUTE = /^(label|name|title|description|type|kind|class|category|weight|score)$/i;
const NODE_FILE = /\b(nodes?|vertices|vertex|entity|entities|mapping|2 id)\b/;

const hasDigit = (cell: string): boolean => /\d/.test(cell);
const isNumber = (cell: string): boolean => /^[-+\d.,e]+$/.test(cell) && cell !== 'e';
export const shapeOf = (cell: string): string => cell.replace(/\d+/g, '0');

/** Whether the first row is unlike the others in a way that no edge is. */
function isHeader([first, ...rest]: Rows): boolean {
  if (rest.length === 0) return false;
  const cells = cellsOf(first);
  const below = (column: number): string[] => rest.map((row) => row[column]);
  if (!cells.some(hasDigit) && cells.every((_, column) => below(column).every(hasDigit))) return true;
  if (cells.every((cell, column) => !isNumber(cell) && below(column).every(isNumber))) return true;
  const isUnique = (cell: string): boolean => !rest.some((row) => row.includes(cell));
  const isName = (cell: string, column: number): boolean => isIdName(cell) && !below(column).some(isIdName);
  return cells.every(isUnique) && cells.some(isName);
}

/** `header` decides the matter, if given. */
export function headerOf(head: Head, header?: boolean): Pick<Layout, 'headerAt' | 'names' | 'width'> {
  const rows = tableRows(head);
  const names = cellsOf(rows[0]);
  const { length: width } = names;
  return (header ?? isHeader(rows))
    ? { headerAt: head.rows.indexOf(rows[0]), names, width }
    : { headerAt: -1, width };
}

/** Whether the first row's ends could be the names of columns. */
export function couldBeHeader(head: Head, { row, column }: Ends): boolean {
  const [first, ...rest] = tableRows(head);
  const isNumbered = /\D1$/.test(first[row]) && first[column] === first[row].replace(/1$/, '2');
  const isLikeOthers = (at: number): boolean =>
    hasDigit(first[at]) && rest.some((cells) => shapeOf(cells[at]) === shapeOf(first[at]));
  return isNumbered || [row, column].every((at) => !isNumber(first[at]) && !isLikeOthers(at));
}

/** A table with a row for each node, as Gephi, Neo4j and most knowledge graphs have beside their edges. */
export function listsNodes(head: Head): boolean {
  const rows = tableRows(head);
  const words = wordsOf(basename(head.source).replace(/\.\w+(\.gz|\.zstd?)?$/i, '')).join(' ');
  if (/\b(edges?|links?|pairs|triples)\b/.test(words)) return false;
  if (/\b(labels|features|attributes)$/.test(words)) return true;
  const ids = valuesIn(rows, 0);
  if (ids.size < rows.length) return false;
  if (NODE_FILE.test(words)) return true;
  const [[first, second = '', ...others], ...rest] = rows;
  if (!isIdName(first) && !/^node$/i.test(first)) return false;
  if (rest.some(([id]) => isIdName(id))) return false;
  const isOwnColumn = others.length === 0 && !namesANode(second) && !rest.some((row) => ids.has(row[1]));
  return ATTRIBUTE.test(second) || isOwnColumn;
}

/** The relation is the column whose values the other two, which share nodes, do not have. */
function endsOfTriples(rows: Rows): Ends | undefined {
  const values = [0, 1, 2].map((column) => valuesIn(rows, column));
  const isNumeric = (column: number): boolean => [...values[column]].every(isNumber);
  const without = (relation: number): Ends => ({
    row: relation === 0 ? 1 : 0,
    column: relation === 2 ? 1 : 2,
    relation,
  });
  const shared = [0, 1, 2]
    .map(without)
    .map(({ row, column }) => [...values[row]].filter((id) => values[column].has(id)).length);
  if (isNumeric(2)) {
    // It may be a weight or a time. A tail is often some row's head too.
    const isWeight = values[1].size >= values[2].size || [...values[2]].some((cell) => /[.,]/.test(cell));
    const isUnsure =
      isNumeric(1) && (2 * values[1].size > values[2].size || shared[1] < values[2].size / 100);
    return rows.length > 1 && (isWeight || isUnsure) ? undefined : without(1);
  }
  const most = Math.max(...shared);
  if (most === 0) return values[1].size <= values[2].size ? without(1) : undefined;
  const relation = [1, 2, 0].find((column) => shared[column] === most) as number;
  if (relation === 1) return without(1);
  const areNames = [...values[relation]].every((cell) => !/^[-+]?\d/.test(cell));
  const isClear = shared.every((count, other) => other === relation || count <= most / 4);
  return areNames && isClear && values[relation].size <= rows.length / 2 ? without(relation) : undefined;
}

/** OpenKE's files have a count, and then head, tail and relation. */
export const isOpenKe = (source: string): boolean =>
  /^(train|valid|test)2id\.txt(\.gz|\.zstd?)?$/.test(basename(source));

/** Two columns are an edge list, and three are triples if it is clear which is the relation. */
export function positionalLayout(head: Head, header?: boolean): Layout {
  const rows = tableRows(head);
  const found = headerOf(head, header);
  const { width, names } = found;
  if (width === 3 && isOpenKe(head.source) && /^\d+$/.test(head.rows[0].join()))
    return { format: 'triples', headerAt: 0, width, row: 0, column: 1, relation: 2 };
  const ends = width === 2 ? { row: 0, column: 1 } : width === 3 && !names && endsOfTriples(rows);
  if (ends) return { format: width === 2 ? 'edges' : 'triples', ...found, ...ends };
  const among = names ? `its columns ${names.join(', ').slice(0, 200)}` : `the ${width} columns`;
  throw faultAt(
    head,
    head.rows.indexOf(rows[0]),
    width < 2
      ? 'an edge needs two columns'
      : `it is not clear which of ${among} are an edge's ends. ${GIVE_COLUMNS}, by name or by number from 1`,
  );
}
