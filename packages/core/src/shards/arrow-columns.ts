// Arrow columns from typed arrays and back, without Arrow's per-value builders and getters.
import {
  type Data,
  Field,
  FixedSizeList,
  Float32,
  Float64,
  Int32,
  Int8,
  List,
  makeData,
  type RecordBatch,
  Uint8,
  Utf8,
} from 'apache-arrow';

export type Numbers = Float32Array | Float64Array | Int32Array | Int8Array | Uint8Array;

export function numbers(data: Numbers): Data {
  if (data instanceof Float32Array) return makeData({ type: new Float32(), data });
  if (data instanceof Float64Array) return makeData({ type: new Float64(), data });
  if (data instanceof Int32Array) return makeData({ type: new Int32(), data });
  if (data instanceof Int8Array) return makeData({ type: new Int8(), data });
  return makeData({ type: new Uint8(), data });
}

/** A column with `width` of the values in each row. */
export function fixedLists(values: Numbers, width: number): Data {
  const child = numbers(values);
  const type = new FixedSizeList(width, new Field('item', child.type));
  return makeData({ type, length: values.length / width, child });
}

/** A column whose row i has the items from `valueOffsets[i]` up to `valueOffsets[i + 1]`. */
export function lists(child: Data, valueOffsets: Int32Array): Data {
  const type = new List(new Field('item', child.type));
  return makeData({ type, length: valueOffsets.length - 1, valueOffsets, child });
}

export function texts(values: readonly string[]): Data {
  const valueOffsets = new Int32Array(values.length + 1);
  values.forEach((value, i) => (valueOffsets[i + 1] = valueOffsets[i] + Buffer.byteLength(value)));
  const data = Buffer.from(values.join(''));
  return makeData({ type: new Utf8(), length: values.length, valueOffsets, data });
}

/** Views of the rows of a column of fixed-size lists, of binary values or of plain numbers. */
export function fixedRows<Row extends Numbers = Float32Array>(
  batch: RecordBatch,
  name: string,
): (row: number) => Row {
  const column = batch.getChild(name)?.data[0] as Data | undefined;
  if (!column) throw new TypeError(`The batch has no "${name}" column.`);
  const values = (column.children.at(0) ?? column).values as Row;
  const width = column.stride;
  return (row) => values.subarray(row * width, (row + 1) * width) as Row;
}
