// The tables among a user's inputs.
import { resolve } from 'node:path';
import { UserError } from '@millrace/core';
import { startOf } from '../inputs/content.js';
import { readDelimited } from '../inputs/delimited.js';
import { type InputFile, isDocumentation } from '../inputs/list-files.js';
import { isParquet } from '../inputs/parquet-file.js';
import { type InputStream, streamsOf } from '../inputs/streams.js';
import type { Skipped } from '../skip.js';
import { delimitedTable } from './delimited-table.js';
import { type LayoutHints, looseName } from './layout.js';
import { parquetTable } from './parquet-table.js';
import type { TableFile } from './table-file.js';

const TABLE_NAME = /\.(csv|tsv|tab|txt|data|dat|train|val|valid|dev|test|parquet|pq)(\.gz|\.zstd?)?$/i;

export type FoundTable<File extends InputFile> = Pick<InputStream<File>, 'file' | 'reached'> & {
  readonly table: TableFile;
};

/** A file among the `named` inputs is a table whatever its name; in folders and archives it needs a table's extension. */
function tableTest(named: readonly string[]): (source: string) => boolean {
  const wanted = new Set(named.map((input) => resolve(input)));
  return (source) => wanted.has(resolve(source)) || (TABLE_NAME.test(source) && !isDocumentation(source));
}

/** Each table once, to be read before the next is asked for. */
export async function* tablesIn<File extends InputFile>(
  files: readonly File[],
  named: readonly string[],
  hints: LayoutHints,
  skip: (skipped: Skipped) => void = () => {},
): AsyncGenerator<FoundTable<File>> {
  const [isTable, seen] = [tableTest(named), new Set<string>()];
  const { onlyColumn } = hints;
  const isHeading =
    onlyColumn === undefined
      ? undefined
      : (cell: string): boolean => looseName(cell) === looseName(onlyColumn);
  let tables = 0;
  let arff: string | undefined;
  for await (const stream of streamsOf(files)) {
    const { source, file } = stream;
    if (seen.has(resolve(source))) continue;
    seen.add(resolve(source));
    if (!isTable(source)) {
      if (/\.arff(\.gz|\.zstd?)?$/i.test(source)) arff ??= source;
      skip({ source, reason: 'ignored', detail: 'its name is not that of a CSV, TSV or Parquet file' });
      continue;
    }
    tables++;
    if (source === file.path && isParquet(await startOf(source, 4))) {
      yield { ...stream, table: await parquetTable(source) };
      continue;
    }
    if (/\.(xlsx?|ods|numbers)$/i.test(source))
      throw new UserError(`${source} is a spreadsheet. Save its table as "CSV UTF-8".`);
    if (source !== file.path && /\.(parquet|pq)$/i.test(source))
      throw new UserError(`${source}: Parquet cannot be read inside an archive. Unpack it first.`);
    const reader = readDelimited(stream, { spaces: true, isHeading });
    try {
      yield { ...stream, table: await delimitedTable(source, reader, hints) };
    } finally {
      await reader.return(undefined);
    }
  }
  if (tables > 0) return;
  const advice = arff ? ` ${arff} is an ARFF file: save it as CSV, as Weka can.` : '';
  throw new UserError(`There is no CSV, TSV or Parquet file in ${named.join(', ')}.${advice}`);
}
