// Works out from a table's first rows what it lists, and in which columns.
import { UserError } from '@millrace/core';
import {
  cellsOf,
  commonestWidth,
  faultAt,
  type Format,
  GIVE_COLUMNS,
  type Head,
  HEADER_ROWS,
  isComment,
  lacks,
  type Layout,
  plain,
  valuesIn,
} from './head.js';
import { couldBeHeader, headerOf, listsNodes, positionalLayout, shapeOf } from './headerless.js';
import { namesAKind, typesOf } from './node-types.js';

/** A header's name, or a number from 1. */
export type ColumnName = string | number;

export interface LayoutChoices {
  /** An edge's two ends, or head, relation and tail: each a header's name, or a number from 1. */
  readonly columns?: readonly (string | number)[];
  /** Whether the files start with a header. It is judged from their rows unless given. */
  readonly header?: boolean;
  /** One name if an id means the same node at both ends of an edge, or a name for each end. */
  readonly nodeTypes?: readonly string[];
}

export function checkChoices({ columns, header, nodeTypes }: LayoutChoices): void {
  if (columns && (columns.length < 2 || columns.length > 3 || new Set(columns).size < columns.length))
    throw new UserError(
      '--columns takes two different columns, SOURCE,TARGET, or three, HEAD,RELATION,TAIL.',
    );
  if (columns?.includes(0)) throw new UserError('--columns counts from 1.');
  if (header === false && columns?.some((name) => typeof name === 'string'))
    throw new UserError('With --no-header, give --columns as numbers from 1.');
  if (nodeTypes && !(nodeTypes.length <= 2 && /^[\w-]+(,[\w-]+)?$/.test(nodeTypes.join())))
    throw new UserError(
      '--node-types takes one name or two, such as user,book, of letters, digits, _ and - only.',
    );
}

const SNAP_LAYOUTS: readonly { format: Format; needs: string[]; signs: string[] }[] = [
  {
    format: 'combo',
    needs: ['STITCH 1', 'STITCH 2', 'Polypharmacy Side Effect'],
    signs: ['STITCH 1', 'STITCH 2', 'Polypharmacy Side Effect'],
  },
  { format: 'ppi', needs: ['Gene 1', 'Gene 2'], signs: ['Gene 1', 'Gene 2'] },
  { format: 'categories', needs: ['Side Effect', 'Disease Class'], signs: ['Disease Class'] },
  {
    format: 'mono',
    needs: ['STITCH', 'Individual Side Effect'],
    signs: ['Individual Side Effect', 'Side Effect Name'],
  },
  { format: 'targets', needs: ['STITCH', 'Gene'], signs: ['STITCH'] },
];

const END_NAMES = [
  ['source', 'target'],
  ['head', 'tail'],
  ['subject', 'object'],
  ['from', 'to'],
  ['src', 'dst'],
  ['start', 'end'],
  ['row', 'column'],
  ['u', 'v'],
  ['h', 't'],
];
const RELATION_NAMES = [
  'relation',
  'predicate',
  'rel',
  'r',
  'relationtype',
  'edgetype',
  'type',
  'sideeffect',
];
const KNOWN_NAMES = new Set([...END_NAMES.flat(), ...RELATION_NAMES, 'weight']);

/** A column that says whether its row is an edge. */
const VERDICT = /^(label|y|exists?|sign|isedge|link)$/;

/** Whether a row that reads like a header is an edge: other rows have its cells, or numbered ones like them. */
function isEdge({ rows }: Head, at: number): boolean {
  if (isComment(rows[at])) return false;
  const cells = cellsOf(rows[at]).filter(Boolean);
  if (cells.every((cell) => cell.length > 1 && KNOWN_NAMES.has(plain(cell)))) return false;
  const shapes = new Set(cells.map(shapeOf));
  const isHeaderAgain = (row: readonly string[]): boolean => plain(row.join()) === plain(rows[at].join());
  return rows.some(
    (row, other) =>
      (other > at || cellsOf(row).length === cells.length) &&
      !isComment(row) &&
      row.some((cell) => shapes.has(shapeOf(cell))) &&
      !isHeaderAgain(row),
  );
}

function snapLayout(head: Head, at: number, needsRelation: boolean): Layout | undefined {
  // A name may have its translation beside it.
  const names = cellsOf(head.rows[at]).map((cell) => plain(cell).replace(/[^a-z\d]/g, ''));
  const placeOf = (name: string): number => names.indexOf(plain(name));
  const found = SNAP_LAYOUTS.find(({ signs }) => signs.some((sign) => placeOf(sign) >= 0));
  // A lone cell may be a title, and in a headerless file "stitch" or "gene1" may be an id.
  const isSure =
    found?.needs.every((name) => placeOf(name) >= 0) ||
    found?.signs.some((sign) => head.rows[at].join().includes(sign));
  if (!found || !isSure || (names.length < 2 && head.rows[at + 1]?.length > 1)) return undefined;
  if (isEdge(head, at)) return undefined;
  const missing = found.needs.slice(0, needsRelation ? 3 : 2).find((name) => placeOf(name) < 0);
  if (missing) throw lacks(head, at, missing, `SNAP's ${found.format} file has ${found.needs.join(', ')}`);
  const [row, column, relation, label] = [0, 1, 2]
    .map((i) => placeOf(found.needs[i] ?? '?'))
    .concat(placeOf('Side Effect Name'));
  const hasRelation = found.needs.length > 2 && relation >= 0;
  return {
    format: found.format,
    headerAt: at,
    names: cellsOf(head.rows[at]),
    width: names.length,
    row,
    column,
    relation: hasRelation ? relation : undefined,
    label: label < 0 ? undefined : label,
  };
}

/** Names such as `source` and `target`, `FromNodeId` and `ToNodeId`, `drug_1` and `drug_2`, or `user` and `book`. */
function namedLayout(head: Head, at: number): Layout | undefined {
  const cells = cellsOf(head.rows[at]);
  const names = cells.map((cell) =>
    plain(cell.replace(/(?<=_ID)\(.*\)$/, '')).replace(/(?<=.)(node|entity)?(id)?$/, ''),
  );
  const known = names.filter((name) => KNOWN_NAMES.has(name)).length;
  const earlier = head.rows.slice(0, at).filter((row) => !isComment(row));
  if (known < names.length && earlier.some((row) => cellsOf(row).length >= cells.length)) return undefined;
  const next = head.rows[at + 1] ?? [];
  const ends = END_NAMES.find((pair) => pair.every((name) => names.includes(name)));
  const stem = /^(\p{L}{2,})[1a]$/u.exec(names[0] ?? '')?.[1];
  const isNumbered = stem && [`${stem}2`, `${stem}b`].includes(names[1]);
  const areKinds = cells.length > 1 && cells.every((cell, i) => namesAKind(cell) === i < 2);
  if ((ends || isNumbered || areKinds || known > 1) && isEdge(head, at)) return undefined;
  if (!ends && !isNumbered && !areKinds) {
    const pair = END_NAMES.find((both) => both.some((name) => name.length > 1 && names.includes(name)));
    const missing = known > 1 && pair?.find((name) => !names.includes(name));
    if (missing) throw lacks(head, at, missing, GIVE_COLUMNS.replace('them', "an edge's ends"));
    return undefined;
  }
  const [row, column] = ends?.map((name) => names.indexOf(name)) ?? [0, 1];
  // Gephi's Type column says Directed or Undirected.
  const named = names.findIndex(
    (name, i) => RELATION_NAMES.includes(name) && !/^(un)?directed$/i.test(next[i]),
  );
  const isBetween = names.length === 3 && row === 0 && column === 2 && names[1] !== 'weight';
  const relation = named >= 0 ? named : isBetween ? 1 : undefined;
  const format = relation === undefined ? 'edges' : 'triples';
  return { format, headerAt: at, names: cells, width: names.length, row, column, relation };
}

function knownHeader(head: Head, needsRelation: boolean): Layout | undefined {
  for (let at = 0; at < Math.min(HEADER_ROWS, head.rows.length); at++) {
    const layout = snapLayout(head, at, needsRelation) ?? namedLayout(head, at);
    if (layout) return layout;
  }
  return undefined;
}

/** Tables for link prediction list pairs that are no edges too. */
function requireOnlyEdges(head: Head, { names = [], headerAt, relation }: Layout): void {
  const at = names.findIndex((name, column) => column !== relation && VERDICT.test(plain(name)));
  const values = [...valuesIn(head.rows.slice(headerAt + 1), at)];
  if (at < 0 || values.length !== 2 || !values.some((value) => /^(0(\.0)?|-1|false)$/i.test(value))) return;
  throw faultAt(
    head,
    headerAt,
    `the column "${names[at]}" may mark rows that are no edges. Remove those rows, or if all are edges, ` +
      'name the columns with --columns SOURCE,TARGET or --columns HEAD,RELATION,TAIL',
  );
}

function chosenLayout(head: Head, columns: readonly ColumnName[], header?: boolean): Layout {
  const isRelation = (name: ColumnName): boolean => /^(relation|predicate)$/i.test(String(name));
  const relationAt = columns.length < 3 ? -1 : ([1, 2, 0].find((at) => isRelation(columns[at])) ?? 1);
  const [row, column] = columns.filter((_, at) => at !== relationAt);
  const wanted = { row, column, relation: columns[relationAt] as ColumnName | undefined };
  const isKnown = [...head.rows.slice(0, HEADER_ROWS).keys()].some((at) => {
    const names = cellsOf(head.rows[at]).map(plain);
    return (
      !isComment(head.rows[at]) &&
      names.filter((name) => KNOWN_NAMES.has(name)).length > 1 &&
      !isEdge(head, at)
    );
  });
  const hasHeader = header ?? (isKnown || headerOf(head).headerAt >= 0);
  const layout = configuredLayout(head, wanted, hasHeader, 'Correct --columns');
  return { ...layout, format: relationAt < 0 ? 'edges' : 'triples' };
}

function withoutTypes(head: Head, { columns, header }: LayoutChoices, needsRelation: boolean): Layout {
  if (columns) return chosenLayout(head, columns, header);
  return (header === false ? undefined : knownHeader(head, needsRelation)) ?? positionalLayout(head, header);
}

/** For pairs to score. `nodeTypes` are the graph's, and turn round a file whose header has them the other way. */
export function layoutOfPairs(head: Head, choices: LayoutChoices): Layout {
  const layout = withoutTypes(head, choices, false);
  const { names, row, column } = layout;
  const [first, second] = choices.nodeTypes ?? [];
  const says = (at: number, type?: string): boolean =>
    Boolean(type && names && plain(names[at]).startsWith(plain(type)));
  const isTurned = !choices.columns && says(row, second) && says(column, first) && !says(row, first);
  return isTurned ? { ...layout, row: column, column: row } : layout;
}

/** `isAlone`: the graph has no other file, so with --columns this one holds edges whatever it looks like. */
export function recogniseLayout(head: Head, choices: LayoutChoices, isAlone: boolean): Layout {
  const { columns, header, nodeTypes } = choices;
  const hasColumn = (name: ColumnName): boolean =>
    typeof name === 'string' &&
    head.rows.slice(0, HEADER_ROWS).some((row) => row.map(plain).includes(plain(name)));
  const areChosen = columns && (isAlone || columns.every(hasColumn));
  if (!areChosen && listsNodes(head) && !knownHeader(head, false))
    return { format: 'nodes', headerAt: -1, width: 1, row: 0, column: 0 };
  const layout = withoutTypes(head, choices, true);
  if (layout.format !== 'edges' && layout.format !== 'triples') return layout;
  if (!columns) requireOnlyEdges(head, layout);
  return {
    ...layout,
    types: nodeTypes ? [nodeTypes[0], nodeTypes[nodeTypes.length - 1]] : typesOf(head, layout),
    mayHaveHeader: header === undefined && layout.headerAt < 0 && couldBeHeader(head, layout),
  };
}

export function configuredLayout(
  head: Head,
  wanted: Readonly<{ row: ColumnName; column: ColumnName; relation?: ColumnName; label?: ColumnName }>,
  hasHeader: boolean,
  wayOut = 'Correct the config or the file',
): Layout {
  const all = [wanted.row, wanted.column, wanted.relation, wanted.label];
  const names = all.filter((name) => typeof name === 'string');
  const placeIn = (at: number, name: string): number => {
    const cells = cellsOf(head.rows[at]);
    return cells.includes(name) ? cells.indexOf(name) : cells.map(plain).indexOf(plain(name));
  };
  const places = [...head.rows.slice(0, HEADER_ROWS).keys()];
  const firstAt = head.rows.findIndex((row) => !isComment(row) && cellsOf(row).length > 1);
  const named = places.find(
    (at) => cellsOf(head.rows[at]).length > 1 && names.some((name) => placeIn(at, name) >= 0),
  );
  const at = named ?? Math.max(0, firstAt);
  const headerAt = hasHeader || names.length > 0 ? at : -1;
  const width = headerAt < 0 ? commonestWidth(head.rows.slice(at)) : cellsOf(head.rows[at]).length;
  const [row, column, relation, label] = all.map((name) => {
    if (name === undefined) return undefined;
    const place = typeof name === 'number' ? name - 1 : placeIn(at, name);
    if (place < 0 || place >= width) throw lacks(head, at, String(name), wayOut);
    return place;
  });
  const header = { headerAt, names: headerAt < 0 ? undefined : cellsOf(head.rows[at]) };
  return { format: 'configured', ...header, width, row: row ?? 0, column: column ?? 1, relation, label };
}

/** Which columns were taken, for the user. */
export function describeLayout({ format, names, width, row, column, relation, label }: Layout): string {
  const nameOf = (at: number): string => (names?.[at] ? `"${names[at]}"` : `column ${at + 1}`);
  const unused = [...Array(width).keys()].filter((at) => ![row, column, relation, label].includes(at));
  const shown = unused.slice(0, 8).map(nameOf).join(', ') + (unused.length > 8 ? ', …' : '');
  return [
    names ? '' : 'no header; ',
    format === 'mono' ? `features of ${nameOf(row)} in` : `edges from ${nameOf(row)} to`,
    ` ${nameOf(column)}`,
    relation === undefined ? '' : `, relations in ${nameOf(relation)}`,
    unused.length > 0 ? `; not used: ${shown}` : '',
  ].join('');
}
