// A Parquet file as a table, with the cells that the same data would have in a CSV.
import { UserError } from '@millrace/core';
import { DataType, util } from 'apache-arrow';
import { isTextType, openParquet } from '../inputs/parquet-file.js';
import { type Cell, quoted } from './cells.js';
import { columnNames, type Piece, type TableFile } from './table-file.js';

const CELLS_AT_ONCE = 2 ** 18;

/** How a value of this type becomes a cell, if it can. */
function cellMaker(type: DataType): ((value: never) => Cell) | undefined {
  if (DataType.isDictionary(type)) return cellMaker(type.dictionary as DataType);
  if (DataType.isFloat(type)) return (value: number) => (Number.isNaN(value) ? '' : value);
  // An identifier may have more digits than a number keeps.
  if (DataType.isInt(type))
    return (value: bigint | number) => (Number.isSafeInteger(Number(value)) ? Number(value) : String(value));
  if (DataType.isDecimal(type))
    return (value: Uint32Array) => Number(`${util.BN.decimal(value).toString()}e${-type.scale}`);
  if (DataType.isDate(type) || DataType.isTimestamp(type))
    return (value: number) =>
      new Date(value)
        .toJSON()
        ?.replace(/T00:00:00\.000Z|(\.000)?Z/, '')
        .replace('T', ' ') ?? '';
  if (DataType.isTime(type) || DataType.isDuration(type)) return Number;
  const isText = isTextType(type) || DataType.isBool(type) || DataType.isNull(type);
  return isText ? (value: string | boolean) => String(value).trim() : undefined;
}

export async function parquetTable(source: string): Promise<TableFile> {
  const file = await openParquet(source);
  const { fields } = file.schema;
  const names = columnNames(
    source,
    fields.map(({ name }) => name.trim()),
  );

  async function* pieces(columns: readonly number[]): AsyncGenerator<Piece> {
    const makers = columns.map((column) => {
      const make = cellMaker(fields[column].type as DataType);
      if (make) return make;
      throw new UserError(
        `${source}: the column ${quoted(names[column])} holds ${String(fields[column].type)}, not numbers or text. Leave it out with --ignore.`,
      );
    });
    let line = 1;
    for await (const batch of file.batches({ rows: Math.ceil(CELLS_AT_ONCE / fields.length) })) {
      const rows = Array.from({ length: batch.numRows }, () => ({
        cells: Array<Cell>(fields.length),
        line: line++,
      }));
      columns.forEach((column, i) => {
        let row = 0;
        for (const value of batch.getChildAt(column) as Iterable<unknown>)
          rows[row++].cells[column] = value === null ? '' : makers[i](value as never);
      });
      yield { rows, leftOut: [] };
    }
  }
  return { source, names, hasHeader: true, pieces };
}
