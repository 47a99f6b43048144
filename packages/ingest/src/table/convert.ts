// Reads tables in two passes: to see what the columns hold, and then for the rows.
import type { Manifest } from '@millrace/core';
import type { Observable } from 'rxjs';
import { convert } from '../conversion/conversion.js';
import { describeNamedSplits } from '../conversion/named-splits.js';
import { rowsOf } from '../conversion/pipeline.js';
import type { Chunk, Entry, Reader, Survey } from '../conversion/reader.js';
import type { ConvertEvent, ConvertOptions, ReaderOptions } from '../conversion/request.js';
import { listingOf, listSources, type SourceFile } from '../conversion/sources.js';
import type { Example } from '../examples/gathered-examples.js';
import type { Skipped } from '../skip.js';
import { type IsMissing, missingTest, nameIn, numberIn, quoted } from './cells.js';
import { chooseTables } from './choose-tables.js';
import { type ColumnChoices, type FilePlan, planTables, type TablePlan } from './plan.js';
import type { Values } from './row-content.js';
import { TABLE, type TableContext, type TableRow } from './storage.js';
import { valueReader } from './survey.js';
import { isIndex } from './table-file.js';
import { type FoundTable, tablesIn } from './tables.js';

interface TableChoices extends ColumnChoices {
  /** Whether the table starts with a header. It is judged from the first rows unless given. */
  readonly header?: boolean;
  /** The texts that stand for a missing value, in place of NA and the like. */
  readonly missing?: readonly string[];
}

export interface ReadTableOptions extends ReaderOptions, TableChoices {}
export interface ConvertTableOptions extends ConvertOptions, TableChoices {}

async function* examplesIn(
  tables: AsyncIterable<FoundTable<SourceFile>>,
  plan: TablePlan,
  isMissing: IsMissing,
): AsyncGenerator<Chunk<Example<Values>>> {
  const filePlans = plan.files.values();
  for await (const { table, file, reached } of tables) {
    const { label: labelAt, columns, marks, labelMark } = filePlans.next().value as FilePlan;
    const readers = columns.map((column, i) => valueReader(table, column, isMissing, marks[i]));
    const numberOf = labelMark && valueReader(table, labelAt, isMissing, labelMark);
    for await (const { rows, leftOut } of table.pieces([labelAt, ...columns])) {
      const entries: Entry<Example<Values>>[] = leftOut.map((skipped) => ({ skipped }));
      for (const row of rows) {
        const [source, cell] = [`${table.source}:${row.line}`, row.cells[labelAt]];
        if (plan.isUnlabelled(cell) || (numberOf && !Number.isFinite(numberOf(row)))) {
          const detail =
            cell === ''
              ? 'its label is empty'
              : `its label ${quoted(cell)} stands for a missing value, unless --missing lists others`;
          entries.push({ skipped: { source, reason: 'unlabelled', detail } });
          continue;
        }
        const [label, value] = [
          numberOf ? String(numberIn(cell, labelMark)) : plan.labelSpellings.usual(nameIn(cell)),
          readers.map((read) => read(row)),
        ];
        entries.push({ row: { source, label, value }, split: file.split });
      }
      yield { entries, progress: { bytes: reached() } };
    }
  }
}

async function* survey(
  files: readonly SourceFile[],
  paths: Manifest['inputs'],
  options: ReadTableOptions,
): AsyncGenerator<unknown, Survey<Example<Values>, TableContext>> {
  const { header, missing, label: given } = options;
  const isMissing = missingTest(missing);
  const hints = {
    header,
    isMissing,
    names: given === undefined || isIndex(String(given)) ? [] : [String(given)],
  };
  const [inputs, skipped] = [Object.values(paths).flat(), [] as Skipped[]];
  const { named, leftOut } = await chooseTables(
    tablesIn(files, inputs, hints, (skip) => skipped.push(skip)),
    given,
  );
  async function* tables(): AsyncGenerator<FoundTable<SourceFile>> {
    for await (const { file, ...found } of tablesIn(files, inputs, hints)) {
      const { source } = found.table;
      if (leftOut.some((other) => other.source === source)) continue;
      yield { ...found, file: { ...file, split: named.get(source) ?? file.split } };
    }
  }
  const plan = yield* planTables(tables(), options, isMissing);
  const notes = [
    ...leftOut.map(({ source, detail }) => `${source} is left out: ${detail}.`),
    ...describeNamedSplits(named),
  ];
  return {
    context: { plan, missing, notes },
    hasVal: [...named.values()].includes('val'),
    skipped: [...skipped, ...leftOut],
    read: () => examplesIn(tables(), plan, isMissing),
  };
}

const tableReader: Reader<Example<Values>, TableContext, ReadTableOptions> = async (inputs, options) => {
  const listed = await listSources(inputs, options);
  const { label, header, ignore, text, keep, missing, decimal, numericLabel } = options;
  const { dates, group, time } = options;
  return {
    ...listingOf(inputs, listed),
    settings: {
      label,
      header,
      ignore,
      text,
      keep,
      missing,
      decimal,
      numeric_label: numericLabel,
      dates,
      group,
      time,
    },
    survey: () => survey(listed, inputs, options),
  };
};

/** The labelled rows of CSV, TSV or Parquet tables with a column of classes. */
export function readTable(inputs: readonly string[], options: ReadTableOptions = {}): Observable<TableRow> {
  return rowsOf(TABLE, tableReader, inputs, options);
}

export function convertTable(options: ConvertTableOptions): Observable<ConvertEvent> {
  return convert(TABLE, tableReader, options);
}
