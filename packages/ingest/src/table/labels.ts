// The label column's cells: which are classes and which are missing, and whether they are classes at all.
import { UserError } from '@millrace/core';
import { IGNORED_CLASS, sum } from '@millrace/core/internal';
import { type Counts, MAX_CLASSES } from '../examples/classes.js';
import { isNumber, numberIn, quoted } from './cells.js';
import { describeColumns, type TableFile } from './table-file.js';

/** More different labels than this need a closer look. */
const FEW_CLASSES = 20;
/** Up to this many numbers that count from 0 or 1 without a gap are taken for codes. */
const MOST_CODES = 100;

/** R's word for a missing value, and the code of North America and of Namibia. */
export const NA = 'NA';
const ANSWER = /^(true|false|yes|no|y|n|t|f)$/i;

export interface LabelColumn {
  readonly table: TableFile;
  readonly column: number;
  /** Whether the user has said that it holds classes. */
  readonly isDeclared: boolean;
}

function notClasses({ table, column }: LabelColumn, finding: string, wayOut = ''): UserError {
  return new UserError(
    `${table.source}: the label column ${quoted(table.names[column])} has ${finding}, not classes. ${wayOut}${describeColumns(table)}`,
  );
}

export function requireFewEnough(label: LabelColumn, counts: Counts): void {
  if (counts.size > MAX_CLASSES)
    throw notClasses(
      label,
      `more than ${MAX_CLASSES} different values, so it seems to hold a quantity or names`,
    );
}

export function requireClasses(label: LabelColumn, counts: Counts): void {
  const names = [...counts.keys()];
  if (label.isDeclared || names.length <= FEW_CLASSES) return;
  const { table, column } = label;
  const given = table.hasHeader && /^[\w.]+$/.test(table.names[column]) ? table.names[column] : column;
  const wayOut = `If they are classes, add --text ${given}. Or choose another --label. `;
  const rows = sum([...counts.values()]);
  const howMany = `${names.length} different values in ${rows} rows`;
  const values = names.map((name) => numberIn(name));
  const areNumbers = !values.some(Number.isNaN);
  const least = Math.min(...values);
  const areCodes =
    names.length <= MOST_CODES &&
    (least === 0 || least === 1) &&
    values.every((value) => Number.isInteger(value) && value < least + names.length);
  if (names.length > rows / 2 || (areNumbers && !areCodes))
    throw notClasses(label, `${howMany}, so it seems to hold ${areNumbers ? 'a quantity' : 'names'}`, wayOut);
}

/** Whether the label NA is a class. `marksGaps`: columns of numbers have it too. */
export function isNaAClass({ table, column }: LabelColumn, counts: Counts, marksGaps: boolean): boolean {
  const others = [...counts].filter(([name]) => name !== NA && name !== IGNORED_CLASS);
  const names = others.map(([name]) => name);
  if (names.every((name) => isNumber(name) || ANSWER.test(name))) return false;
  const count = counts.get(NA) ?? 0;
  const isAmongCodes = names.every((name) => /^[A-Z]{2,5}$/.test(name));
  if (isAmongCodes && !marksGaps) return true;
  const isRare = count < sum(others.map(([, times]) => times)) / others.length / 2;
  if (!isAmongCodes && (marksGaps || isRare)) return false;
  throw new UserError(
    `${table.source}: ${count} rows have the label "NA" in the column ${quoted(table.names[column])}, which may be a class or a missing value. ` +
      "Add --missing NA to skip those rows, or --missing '' to keep them as a class.",
  );
}
