// The first pass of a table's conversion: what each column is for, and how many rows each class has.
import { UserError } from '@millrace/core';
import { IGNORED_CLASS, sum } from '@millrace/core/internal';
import type { SourceFile } from '../conversion/sources.js';
import { countOne, type Counts, MAX_CLASSES } from '../examples/classes.js';
import { type DecimalMark, type IsMissing, nameIn, quoted } from './cells.js';
import { mergedCounts, type Spellings, spellingsIn } from './spellings.js';
import { ColumnSurvey, decimalMarks, holdsNumbers, survey } from './survey.js';
import { chosenColumn, columnFinder, describeColumns, type TableFile, unnamed } from './table-file.js';
import type { FoundTable } from './tables.js';

/** The names that pandas and R give their row labels. */
const ROW_LABELS = /^(Unnamed: 0(\.\d+)?|__index_level_\d+__|rownames)$/;
/** With fewer rows than this, rising numbers or labels that do not repeat may be chance. */
const ROWS_TO_JUDGE = 20;

export interface ColumnChoices {
  /** A column's name, or its index from 0. Below 0 counts from the end. */
  readonly label?: string | number;
  /** Columns to leave out, and columns whose numbers are codes for categories. */
  readonly ignore?: readonly string[];
  readonly text?: readonly string[];
  readonly decimal?: DecimalMark;
}

/** Where one file has the label and each of the plan's `names`, and the decimal mark of those that are numbers. */
export interface FilePlan {
  readonly label: number;
  readonly columns: number[];
  marks: (DecimalMark | undefined)[];
}

interface Columns {
  /** The first table. */
  readonly first: TableFile;
  /** The columns that are stored. */
  readonly names: string[];
  readonly files: FilePlan[];
}

export interface TablePlan extends Columns {
  readonly label: string;
  readonly labelSpellings: Spellings;
  /** Of the rows that are not held out already. */
  readonly counts: Counts;
  /** Stored columns that a network must not see, since they often give the class away. */
  readonly rowNumbers: Set<string>;
}

function filePlan(table: TableFile, { label, ignore = [] }: ColumnChoices, plan?: Columns): FilePlan {
  const { source, names } = table;
  if (label === undefined)
    throw new UserError(
      `Say with --label which column of ${source} holds the classes. ${describeColumns(table)}`,
    );
  if (plan && !(table.hasHeader && plan.first.hasHeader)) {
    if (names.length === plan.first.names.length) return { ...plan.files[0] };
    throw new UserError(
      `${source} has ${names.length} columns, but ${plan.first.source} has ${plan.first.names.length}.`,
    );
  }
  const labelAt = chosenColumn(table, '--label', String(label));
  const unused = new Set([labelAt, ...ignore.map((name) => chosenColumn(table, '--ignore', name))]);
  const own = [...names.keys()].filter((column) => !unused.has(column));
  if (own.length === 0)
    throw new UserError(`${source} has no column besides the label. Are its cells separated?`);
  if (!plan) return { label: labelAt, columns: own, marks: [] };

  const differs = (name: string, has: string, lacks: string): UserError =>
    new UserError(
      `${has} has the column ${quoted(name)}, but ${lacks} does not. All files must have the same columns.`,
    );
  const find = columnFinder(names);
  const columns = plan.names.map((name) => {
    const column = find(name);
    if (column === undefined || unused.has(column)) throw differs(name, plan.first.source, source);
    return column;
  });
  const matched = new Set(columns);
  const extra = own.find((column) => !matched.has(column));
  if (extra !== undefined) throw differs(names[extra], source, plan.first.source);
  return { label: labelAt, columns, marks: [] };
}

function notClasses(table: TableFile, label: number, howMany: string): UserError {
  return new UserError(
    `${table.source}: the label column ${quoted(table.names[label])} has ${howMany}, so it seems to hold measurements or names, ` +
      `not classes. ${describeColumns(table)}`,
  );
}

/** Yields the progress of the conversion, of which this is the first half. */
export async function* planTables(
  tables: AsyncIterable<FoundTable<SourceFile>>,
  choices: ColumnChoices,
  isMissing: IsMissing,
): AsyncGenerator<{ items: number; bytes: number }, TablePlan> {
  let plan: Columns | undefined;
  const surveys: ColumnSurvey[][] = [];
  const [allCounts, trainingCounts] = [new Map<string, number>(), new Map<string, number>()];
  let items = 0;
  for await (const { table, file, reached } of tables) {
    const own = filePlan(table, choices, plan);
    const { label, columns } = own;
    plan ??= { first: table, names: columns.map((column) => table.names[column]), files: [] };
    plan.files.push(own);
    surveys.push(columns.map(() => new ColumnSurvey(table)));
    for await (const { rows } of table.pieces([label, ...columns])) {
      survey(surveys[surveys.length - 1], columns, rows, isMissing);
      for (const { cells } of rows) {
        if (isMissing(cells[label])) continue;
        const name = nameIn(cells[label]);
        countOne(allCounts, name);
        if (file.split === 'train') countOne(trainingCounts, name);
      }
      if (allCounts.size > MAX_CLASSES)
        throw notClasses(table, label, `more than ${MAX_CLASSES} different values`);
      items += rows.length;
      yield { items: 0, bytes: reached() / 2 };
    }
  }
  const { first, names, files } = plan as Columns;
  if (items === 0) throw new UserError(`${first.source} has a header, but no rows.`);
  allCounts.delete(IGNORED_CLASS);
  const labelled = sum([...allCounts.values()]);
  if (allCounts.size > ROWS_TO_JUDGE && allCounts.size > labelled / 2)
    throw notClasses(first, files[0].label, `${allCounts.size} different values in ${labelled} rows`);

  const rowNumbers = new Set<string>();
  const asText = new Set(choices.text?.map((name) => first.names[chosenColumn(first, '--text', name)]));
  const isNumbers = names.map((name, i) => {
    const column = surveys.map((inFile) => inFile[i]);
    const countsRows =
      column.every((each) => each.countsRows) && sum(column.map(({ numbers }) => numbers)) >= ROWS_TO_JUDGE;
    if (countsRows || ROW_LABELS.test(name) || (first.hasHeader && name === unnamed(0))) rowNumbers.add(name);
    return !asText.has(name) && holdsNumbers(name, column);
  });
  files.forEach((file, at) => {
    const marks = decimalMarks(
      surveys[at].filter((_, i) => isNumbers[i]),
      choices.decimal,
    ).values();
    file.marks = isNumbers.map((isNumber) => (isNumber ? marks.next().value : undefined));
  });
  const label = first.names[files[0].label];
  const labelSpellings = spellingsIn(label, allCounts);
  return {
    first,
    names,
    files,
    label,
    labelSpellings,
    rowNumbers,
    counts: mergedCounts(trainingCounts, labelSpellings),
  };
}
