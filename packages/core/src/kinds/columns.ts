// The column types of a user's own kind, and what follows from them: checks, Arrow columns and content.
import { inspect } from 'node:util';
import { type Data, RecordBatch } from 'apache-arrow';
import { UserError } from '../errors.js';
import { fixedLists, lists, type Numbers, numbers, texts } from '../shards/arrow-columns.js';

const ARRAYS = { uint8: Uint8Array, int32: Int32Array, float32: Float32Array, float64: Float64Array };
type NumberType = keyof typeof ARRAYS;

/** `float32[8]` is a list of eight numbers, and `float32[]` a list of any length. */
export type ColumnType = 'text' | NumberType | `${NumberType}[${number | ''}]`;
export type Columns = Readonly<Record<string, ColumnType>>;

type ValueOf<Type> = Type extends 'text'
  ? string
  : Type extends `${infer Item extends NumberType}[${string}]`
    ? readonly number[] | (typeof ARRAYS)[Item]['prototype']
    : number;

/** Lists are typed arrays when they are read from shards. `source` says where in the raw files a row came from. */
export type RowOf<C extends Columns> = { readonly [Name in keyof C]: ValueOf<C[Name]> } & {
  readonly source?: string;
};

type Row = Readonly<Record<string, unknown>>;

export const COLUMN_TYPE = /^(?:text|(uint8|int32|float32|float64)(?:\[([1-9]\d*|)\])?)$/;

interface Column {
  readonly name: string;
  readonly type: ColumnType;
  /** `undefined` for text. */
  readonly array?: new (length: number) => Numbers;
  readonly isList: boolean;
  /** 0 for a list of any length. */
  readonly width: number;
}

const parsed = new WeakMap<Columns, Column[]>();

function columnsIn(columns: Columns): Column[] {
  const known = parsed.get(columns);
  if (known) return known;
  const all = Object.entries(columns).map(([name, type]): Column => {
    const [, item, width] = (COLUMN_TYPE.exec(type) ?? []) as (string | undefined)[];
    return {
      name,
      type,
      array: ARRAYS[item as NumberType],
      isList: width !== undefined,
      width: +(width ?? 1),
    };
  });
  parsed.set(columns, all);
  return all;
}

/** `undefined` if the value does not fit. */
function storedValue({ type, array, isList, width }: Column, value: unknown): unknown {
  // Half a surrogate pair is stored as U+FFFD.
  if (!array) return typeof value === 'string' ? value.replace(/\p{Cs}/gu, '\ufffd') : undefined;
  if (isList && !Array.isArray(value) && !ArrayBuffer.isView(value)) return undefined;
  const given = (isList ? value : [value]) as ArrayLike<unknown>;
  if (width > 0 && given.length !== width) return undefined;
  const [stored, isWhole] = [new array(given.length), !type.startsWith('float')];
  for (let i = 0; i < stored.length; i++) {
    const number = given[i];
    if (typeof number !== 'number') return undefined;
    // -0 is 0.
    stored[i] = number + 0;
    if (isWhole ? stored[i] !== number : !Number.isFinite(stored[i])) return undefined;
  }
  return isList ? stored : stored[0];
}

/** The row as it will be read back. A value that does not fit its column is a `UserError`. */
export function storedRow(columns: Columns, row: object): Record<string, unknown> {
  const stored: Record<string, unknown> = {};
  for (const column of columnsIn(columns)) {
    const value = (row as Row)[column.name];
    if ((stored[column.name] = storedValue(column, value)) !== undefined) continue;
    const shown = inspect(value, { depth: 0, maxArrayLength: 12, maxStringLength: 40, compact: true });
    throw new UserError(`its "${column.name}" is ${shown.replace(/\s+/g, ' ')}, which is not ${column.type}`);
  }
  return stored;
}

function arrowColumn({ array, isList, width }: Column, values: readonly unknown[]): Data {
  if (!array) return texts(values as string[]);
  const rows = (isList ? values : [values]) as readonly ArrayLike<number>[];
  const offsets = new Int32Array(rows.length + 1);
  rows.forEach((row, i) => (offsets[i + 1] = offsets[i] + row.length));
  const items = new array(offsets[rows.length]);
  rows.forEach((row, i) => items.set(row, offsets[i]));
  if (!isList) return numbers(items);
  return width > 0 ? fixedLists(items, width) : lists(numbers(items), offsets);
}

export function rowsToArrow(columns: Columns, rows: readonly Row[]): RecordBatch {
  const all = columnsIn(columns).map((column): [string, Data] => [
    column.name,
    arrowColumn(
      column,
      rows.map((row) => row[column.name]),
    ),
  ]);
  const source = texts(rows.map((row) => (row.source as string | undefined) ?? ''));
  return new RecordBatch({ source, ...Object.fromEntries(all) });
}

export function rowViews(columns: Columns, batch: RecordBatch): (row: number) => Row {
  const readers = columnsIn({ source: 'text', ...columns }).flatMap(({ name, array, isList, width }) => {
    const vector = batch.getChild(name);
    if (!vector) return [];
    const data = vector.data[0] as Data;
    const [items, offsets] = [
      (isList ? data.children[0] : data).values as Numbers,
      data.valueOffsets as Int32Array,
    ];
    function read(row: number): unknown {
      if (!array) return Buffer.from(items.subarray(offsets[row], offsets[row + 1])).toString();
      if (!isList) return items[row];
      return width > 0
        ? items.slice(row * width, (row + 1) * width)
        : items.slice(offsets[row], offsets[row + 1]);
    }
    return { name, read };
  });
  return (row) => {
    const values: Record<string, unknown> = {};
    for (const { name, read } of readers) values[name] = read(row);
    return values;
  };
}

/** The named values of a stored row. Each has its length before it, so that two rows cannot run together alike. */
export function wordsOf(row: Row, names: readonly string[]): Int32Array {
  const parts = names.map((name): ArrayBufferView => {
    const value = row[name] as string | number | Numbers;
    if (typeof value === 'string') return Buffer.from(value);
    return typeof value === 'number' ? Float64Array.of(value) : value;
  });
  const words = new Int32Array(parts.reduce((count, part) => count + 1 + Math.ceil(part.byteLength / 4), 0));
  const bytes = new Uint8Array(words.buffer);
  let at = 0;
  for (const { buffer, byteOffset, byteLength } of parts) {
    words[at++] = byteLength;
    bytes.set(new Uint8Array(buffer, byteOffset, byteLength), 4 * at);
    at += Math.ceil(byteLength / 4);
  }
  return words;
}
