// A Parquet file of the user's, from any writer, read in batches. Whatever is wrong with it is a UserError.
import { stat } from 'node:fs/promises';
import { UserError } from '@millrace/core';
import { codeOf, describeParquet, messageOf, streamParquet, sum } from '@millrace/core/internal';
import { DataType, type RecordBatch, type Schema } from 'apache-arrow';

/** The reader is 32-bit WebAssembly, and holds a row group at a time. */
const MAX_GROUP_BYTES = 2 ** 30;
const DEFAULT_BATCH_ROWS = 4096;

export interface ParquetFile {
  readonly rows: number;
  readonly schema: Schema;
  /** All columns, unless some are named. It can be called again. */
  batches(options?: { columns?: readonly string[]; rows?: number }): AsyncGenerator<RecordBatch>;
}

/** Arrow has three layouts for text, and any of them may be behind a dictionary. */
export const isTextType = (type: DataType): boolean =>
  DataType.isDictionary(type)
    ? isTextType(type.dictionary as DataType)
    : DataType.isUtf8(type) || DataType.isLargeUtf8(type) || DataType.isUtf8View(type);

/** From a file's first four bytes. */
export function isParquet(start: Uint8Array): boolean {
  return Buffer.from(start.subarray(0, 4)).toString('latin1') === 'PAR1';
}

export async function openParquet(path: string): Promise<ParquetFile> {
  const unreadable = (error: unknown): unknown =>
    codeOf(error)
      ? error
      : new UserError(`${path} cannot be read as Parquet: it is damaged or cut short (${messageOf(error)}).`);
  const { size } = await stat(path);
  const { rows, schema, groupBytes } = await describeParquet(path).catch((error: unknown) => {
    throw unreadable(error);
  });
  if (sum(groupBytes) > size) throw unreadable('its footer lists more data than there is');
  if (groupBytes.some((bytes) => bytes > MAX_GROUP_BYTES)) {
    throw new UserError(
      `${path} has a row group larger than the limit of 1 GB. Write it again with a smaller row_group_size.`,
    );
  }
  return {
    rows,
    schema,
    async *batches({ columns, rows: batchRows = DEFAULT_BATCH_ROWS } = {}) {
      try {
        yield* streamParquet(path, batchRows, columns);
      } catch (error) {
        throw unreadable(error);
      }
    },
  };
}
