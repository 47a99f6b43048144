// Vectors in a Parquet file: a column of lists, or else a column for each value, as pandas writes a matrix.
import { UserError } from '@millrace/core';
import { type Data, DataType, type Field, Precision, type RecordBatch } from 'apache-arrow';
import { isTextType, openParquet } from '../inputs/parquet-file.js';
import { chooseArray, type ColumnChoice } from './named-arrays.js';
import {
  fromHalves,
  inBlocks,
  noVector,
  type NumberArray,
  requireWidth,
  toFloats,
  type Vectors,
} from './vectors.js';

const isNumber = (type: DataType): boolean => DataType.isFloat(type) || DataType.isInt(type);
const isList = (type: DataType): boolean =>
  DataType.isList(type) || DataType.isLargeList(type) || DataType.isFixedSizeList(type);

function chooseColumns(name: string, fields: readonly Field<DataType>[], choice: ColumnChoice): string[] {
  const namesOf = (holds: (type: DataType) => boolean): string[] =>
    fields
      .filter((field) => holds(field.type) && !field.name.startsWith('__index_level_'))
      .map((field) => field.name);
  const lists = namesOf((type) => isList(type) && isNumber(type.children[0].type as DataType));
  const chosen = chooseArray(name, lists, choice, 'lists of numbers');
  // Whole numbers beside real ones are ids and labels.
  const columns = chosen === undefined ? namesOf((type) => DataType.isFloat(type)) : [chosen];
  if (columns.length > 0) return columns;
  throw new UserError(
    `${name} holds no vectors: it has neither a list of numbers nor columns of real numbers.`,
  );
}

/** A missing value reads as NaN. */
function floatsOf(data: Data): Float32Array {
  const stored = (data.values as Float32Array).subarray(0, data.length) as NumberArray;
  const isHalf = DataType.isFloat(data.type) && data.type.precision === Precision.HALF;
  const values = isHalf ? fromHalves(stored as Uint16Array) : toFloats(stored);
  return data.nullCount > 0 ? values.map((value, i) => (data.getValid(i) ? value : NaN)) : values;
}

function listsOf(data: Data): (Float32Array | undefined)[] {
  const values = floatsOf(data.children[0]);
  const offsets = data.valueOffsets as ArrayLike<number | bigint> | undefined;
  const startOf = (row: number): number => Number(offsets?.[row] ?? row * data.stride);
  return Array.from({ length: data.length }, (_, row) =>
    data.getValid(row) ? values.subarray(startOf(row), startOf(row + 1)) : undefined,
  );
}

function rowsOf(batch: RecordBatch): (Float32Array | undefined)[] {
  const { children } = batch.data as Data;
  if (isList(children[0].type)) return listsOf(children[0]);
  const columns = children.map(floatsOf);
  return Array.from(
    { length: batch.numRows },
    (_, row) => new Float32Array(columns.map((column) => column[row])),
  );
}

export async function listColumns(path: string): Promise<string[]> {
  return (await openParquet(path)).schema.fields.flatMap(({ name, type }) =>
    isList(type as DataType) ? name : [],
  );
}

export async function openParquetVectors(path: string, name: string, choice: ColumnChoice): Promise<Vectors> {
  const file = await openParquet(path);
  const columns = chooseColumns(name, file.schema.fields, choice);
  let width = 1;
  for await (const batch of file.batches({ columns, rows: 1 })) {
    const [first] = rowsOf(batch);
    if (!first) throw noVector(name, 0);
    width = first.length;
    break;
  }
  requireWidth(name, width);

  async function* vectors(count: number): AsyncGenerator<(Float32Array | undefined)[]> {
    for await (const batch of file.batches({ columns, rows: count })) yield rowsOf(batch);
  }
  async function* idsIn(column: string): AsyncGenerator<string[]> {
    for await (const batch of file.batches({ columns: [column] }))
      yield Array.from(batch.getChildAt(0) as Iterable<string | number | bigint | null>, (id) =>
        String(id).normalize(),
      );
  }
  const ids = (file.schema.fields as Field<DataType>[]).filter(
    ({ type }) => isTextType(type) || DataType.isInt(type),
  );
  const size = { name, rows: file.rows, width };
  return {
    ...size,
    taken: columns.length === 1 ? `"${columns[0]}"` : 'its columns of real numbers',
    ids: new Map(ids.map((field) => [field.name, () => idsIn(field.name)])),
    blocks: (count) => inBlocks(size, vectors(count), count),
  };
}
