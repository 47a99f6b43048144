// The first pass of a table's conversion: what each column is for, and what the classes are.
import { UserError } from '@millrace/core';
import { type DateOrder, IGNORED_CLASS, sum } from '@millrace/core/internal';
import type { SourceFile } from '../conversion/sources.js';
import { countOne, type Counts } from '../examples/classes.js';
import { type Cell, type DecimalMark, type IsMissing, nameIn, quoted } from './cells.js';
import { type ColumnUse, dateOrderOf, needsEveryDigit, useOf } from './column-uses.js';
import { isNaAClass, type LabelColumn, NA, requireClasses, requireFewEnough } from './labels.js';
import { type Spellings, spellingsIn } from './spellings.js';
import { ColumnSurvey, decimalMarks, holdsNumbers, survey } from './survey.js';
import { chosenColumn, columnFinder, labelNeeded, type Row, type TableFile, unnamed } from './table-file.js';
import type { FoundTable } from './tables.js';
import { ColumnProfile, idColumn, NUMBERS_ROWS, whyUnfit } from './unfit-columns.js';
import { hashOf } from './value-sample.js';

export interface ColumnChoices {
  /** A column's name, or its index from 0. Below 0 counts from the end. */
  readonly label?: string | number;
  /** The label is a quantity to predict, and not a class. */
  readonly numericLabel?: boolean;
  /** Columns to leave out, and columns whose numbers are codes for categories or, for the label, classes. */
  readonly ignore?: readonly string[];
  readonly text?: readonly string[];
  /** Columns to read even if they look like ids or a copy of the label. */
  readonly keep?: readonly string[];
  readonly decimal?: DecimalMark;
  /** Whether the day or the month comes first, where the dates leave it open. */
  readonly dates?: DateOrder;
  /** A column whose rows stay in one split if they have the same value, such as a patient's id. */
  readonly group?: string;
  /** A column of dates or numbers. The latest rows by it are held out. */
  readonly time?: string;
}

/** Where one file has the label and each of the plan's `names`, and the decimal mark of those that are numbers. */
export interface FilePlan {
  readonly label: number;
  readonly columns: number[];
  marks: (DecimalMark | undefined)[];
  /** For a label that is a number. */
  labelMark?: DecimalMark;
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
  readonly isUnlabelled: IsMissing;
  /** How many rows have a label. */
  readonly rows: number;
  /** For each stored column that a network must not see, the reason. */
  readonly unfit: (string | undefined)[];
  readonly uses: ColumnUse[];
  /** What --keep names. */
  readonly kept: ReadonlySet<string>;
  /** The column that names a row. */
  readonly id?: string;
  /** Among `names`. */
  readonly group?: number;
  readonly time?: number;
}

/** Where the column that a split goes by is among those that are stored. */
function splitColumn({ first, names }: Columns, flag: string, given?: string): number | undefined {
  if (given === undefined) return undefined;
  const at = names.indexOf(first.names[chosenColumn(first, flag, given)]);
  if (at >= 0) return at;
  throw new UserError(`${flag} ${given} names the label. Name another column.`);
}

function filePlan(table: TableFile, choices: ColumnChoices, plan?: Columns): FilePlan {
  const { label, ignore = [], group, time } = choices;
  const { source, names } = table;
  if (label === undefined) throw labelNeeded(table);
  if (plan && !(table.hasHeader && plan.first.hasHeader)) {
    if (names.length === plan.first.names.length) return { ...plan.files[0] };
    throw new UserError(
      `${source} has ${names.length} columns, but ${plan.first.source} has ${plan.first.names.length}.`,
    );
  }
  const labelAt = chosenColumn(table, '--label', String(label));
  const splitBy = group ?? time;
  const splitAt = splitBy && chosenColumn(table, group === undefined ? '--time' : '--group', splitBy);
  // The split needs its column stored, even if the network is not to see it.
  const ignored = ignore.map((name) => chosenColumn(table, '--ignore', name)).filter((at) => at !== splitAt);
  const unused = new Set([labelAt, ...ignored]);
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

function profile(
  profiles: readonly ColumnProfile[],
  { label, columns }: FilePlan,
  { cells }: Row,
  name: string | undefined,
  isMissing: IsMissing,
): void {
  let hash: number | undefined;
  const rowHash = (): number =>
    (hash ??= columns.reduce((seed, at) => hashOf(cells[at], seed), hashOf(cells[label])));
  for (let i = 0; i < columns.length; i++) {
    const cell = cells[columns[i]];
    profiles[i].add(isMissing(cell) ? '' : cell, name, rowHash);
  }
}

/** Yields now and then, so that it can be interrupted. */
export async function* planTables(
  tables: AsyncIterable<FoundTable<SourceFile>>,
  choices: ColumnChoices & { readonly missing?: readonly string[] },
  isMissing: IsMissing,
): AsyncGenerator<void, TablePlan> {
  let plan: (Columns & { profiles: ColumnProfile[]; labelColumn: LabelColumn }) | undefined;
  const surveys: ColumnSurvey[][] = [];
  const labelSurveys: ColumnSurvey[] = [];
  /** The columns that differ from a numeric label in some row. */
  const unlikeLabel = new Set<number>();
  const { numericLabel } = choices;
  const counts: Counts = new Map();
  const withNa = new Set<number>();
  const isInDoubt = (cell: Cell): boolean => cell === NA && !choices.missing;
  const chosen = (table: TableFile, flag: 'text' | 'keep' | 'ignore'): string[] =>
    choices[flag]?.map((name) => table.names[chosenColumn(table, `--${flag}`, name)]) ?? [];
  if (choices.group !== undefined && choices.time !== undefined)
    throw new UserError('A table is split by --group or by --time. Give one of them.');
  let items = 0;
  for await (const { table } of tables) {
    const own = filePlan(table, choices, plan);
    const { label, columns } = own;
    plan ??= {
      first: table,
      names: columns.map((column) => table.names[column]),
      files: [],
      profiles: columns.map(() => new ColumnProfile(columns.length)),
      labelColumn: { table, column: label, isDeclared: chosen(table, 'text').includes(table.names[label]) },
    };
    plan.files.push(own);
    surveys.push(columns.map(() => new ColumnSurvey(table)));
    if (numericLabel) labelSurveys.push(new ColumnSurvey(table));
    for await (const { rows } of table.pieces([label, ...columns])) {
      if (numericLabel) survey(labelSurveys.slice(-1), [label], rows, isMissing);
      survey(surveys[surveys.length - 1], columns, rows, isMissing);
      for (const row of rows) {
        const cell = row.cells[label];
        const name = numericLabel || isMissing(cell) ? undefined : nameIn(cell);
        if (numericLabel && !isMissing(cell)) {
          countOne(counts, '');
          columns.forEach((at, i) => row.cells[at] !== cell && unlikeLabel.add(i));
        } else if (name !== undefined || (!numericLabel && isInDoubt(cell))) countOne(counts, name ?? NA);
        profile(plan.profiles, own, row, name === IGNORED_CLASS ? undefined : name, isMissing);
        if (row.cells.includes(NA)) columns.forEach((at, i) => row.cells[at] === NA && withNa.add(i));
      }
      requireFewEnough(plan.labelColumn, counts);
      items += rows.length;
      yield;
    }
  }
  const { first, names, files, profiles, labelColumn } = plan as NonNullable<typeof plan>;
  if (items === 0) throw new UserError(`${first.source} has a header, but no rows.`);

  const [asText, kept] = [new Set(chosen(first, 'text')), new Set(chosen(first, 'keep'))];
  const ignored = chosen(first, 'ignore');
  const [group, time] = (['group', 'time'] as const).map((flag) =>
    splitColumn({ first, names, files }, `--${flag}`, choices[flag]),
  );
  // As numbers, long ids would be rounded into one another.
  if (group !== undefined) asText.add(names[group]);
  const columns = names.map((name, i) => {
    const inFiles = surveys.map((inFile) => inFile[i]);
    const isNumbers =
      !asText.has(name) && holdsNumbers(name, inFiles) && !needsEveryDigit({ name, surveys: inFiles });
    return { name, profile: profiles[i], surveys: inFiles, isNumbers };
  });
  files.forEach((file, at) => {
    const marks = decimalMarks(
      [...surveys[at].filter((_, i) => columns[i].isNumbers), ...labelSurveys.slice(at, at + 1)],
      choices.decimal,
    ).values();
    file.marks = columns.map(({ isNumbers }) => (isNumbers ? marks.next().value : undefined));
    file.labelMark = marks.next().value;
  });

  const marksGaps = [...withNa].some((i) => columns[i].isNumbers);
  const skipsNa = isInDoubt(NA) && counts.has(NA) && !isNaAClass(labelColumn, counts, marksGaps);
  if (skipsNa) counts.delete(NA);
  const rows = sum([...counts.values()]);
  counts.delete(IGNORED_CLASS);
  requireClasses(labelColumn, counts);
  const label = first.names[files[0].label];
  const labelSpellings = spellingsIn(label, counts);
  const uses = columns.map((column) => useOf(column, asText.has(column.name)));
  const unfit = columns.map((column, i) => {
    if (kept.has(column.name)) return undefined;
    if (i === group || ignored.includes(column.name)) return 'the split goes by it';
    if (numericLabel && !unlikeLabel.has(i)) return 'it is a copy of the label';
    if (first.hasHeader && column.name === unnamed(0)) return NUMBERS_ROWS;
    return whyUnfit(column, uses[i], { counts, classOf: labelSpellings.usual });
  });
  const dates = columns.filter((_, i) => uses[i].kind === 'date');
  columns.forEach((column, i) => {
    if (uses[i].kind === 'date' && (!unfit[i] || i === time))
      uses[i] = { kind: 'date', order: dateOrderOf(column, dates, choices.dates) };
  });
  if (time !== undefined && uses[time].kind === 'text')
    throw new UserError(
      `--time needs dates or numbers, but the column ${quoted(names[time])} holds other text. Write its dates as 2024-01-31.`,
    );
  const id = idColumn(columns, unfit, ignored);
  const isUnlabelled = (cell: Cell): boolean =>
    isInDoubt(cell) && !numericLabel ? skipsNa : isMissing(cell);
  return {
    first,
    names,
    files,
    label,
    labelSpellings,
    isUnlabelled,
    rows,
    unfit,
    uses,
    kept,
    id,
    group,
    time,
  };
}
