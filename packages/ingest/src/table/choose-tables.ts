// Which of the tables among the inputs hold examples, and for which split. A competition's folder also has test
// rows without labels and a sample submission.
import { basename } from 'node:path';
import type { Split } from '@millrace/core';
import { heldOutByName, splitInName } from '../conversion/named-splits.js';
import type { SourceFile } from '../conversion/sources.js';
import { isSubmission } from '../inputs/column-names.js';
import type { Skipped } from '../skip.js';
import { quoted } from './cells.js';
import { chosenColumn, columnFinder, labelNeeded, type TableFile } from './table-file.js';
import type { FoundTable } from './tables.js';

export interface ChosenTables {
  readonly leftOut: readonly Skipped[];
  /** The training inputs that are held out by their names, by source. */
  readonly named: ReadonlyMap<string, Split>;
}

function whyUnlabelled(table: TableFile, training: TableFile, label: string): string | undefined {
  if (table.names.length >= training.names.length) return undefined;
  if (!table.hasHeader || !training.hasHeader)
    return table.names.length + 1 === training.names.length
      ? 'it lacks a column, which must be the label'
      : undefined;
  const name = training.names[chosenColumn(training, '--label', label)];
  return columnFinder(table.names)(name) === undefined ? `it has no column ${quoted(name)}` : undefined;
}

/** Reads only the start of each table. What --val and --test name is never left out. */
export async function chooseTables(
  found: AsyncIterable<FoundTable<SourceFile>>,
  label: string | number | undefined,
): Promise<ChosenTables> {
  const tables: TableFile[] = [];
  for await (const { table, file } of found) if (file.split === 'train') tables.push(table);
  const splitsOf = (some: TableFile[]): Map<string, Split> => heldOutByName(some.map(({ source }) => source));
  const heldOut = splitsOf(tables);
  const trains = ({ source }: TableFile): boolean => !heldOut.has(source) && !isSubmission(basename(source));
  const training =
    tables.find((table) => trains(table) && splitInName(basename(table.source))) ?? tables.find(trains);
  if (training && label === undefined) throw labelNeeded(training);
  const leftOut: Skipped[] = [];
  const kept = tables.filter((table) => {
    const { source, names } = table;
    if (!training || trains(table)) return true;
    const isAnswers = isSubmission(basename(source)) && names.join() !== training.names.join();
    const lack = isAnswers ? undefined : whyUnlabelled(table, training, String(label));
    if (isAnswers) leftOut.push({ source, reason: 'ignored', detail: 'it is a sample submission' });
    if (lack) leftOut.push({ source, reason: 'ignored', detail: `${lack}, so it is for "millrace predict"` });
    return !isAnswers && !lack;
  });
  return { leftOut, named: splitsOf(kept) };
}
