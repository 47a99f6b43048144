// A table's rows as shards, with the encoding that is learnt on their training split.
import { type Split, UserError } from '@millrace/core';
import {
  type AboutExamples,
  fixedLists,
  IGNORED_CLASS,
  spellingKey,
  type TableEncoding,
  texts,
} from '@millrace/core/internal';
import { type Data, Field, FixedSizeList, makeData } from 'apache-arrow';
import type { RowEntry } from '../conversion/reader.js';
import type { ShardWriter } from '../conversion/shard-writer.js';
import { type BuiltInKind, kindWith, type Storage } from '../conversion/storage.js';
import { ClassCounts } from '../examples/classes.js';
import { type Example, GatheredExamples } from '../examples/gathered-examples.js';
import { fingerprintOf } from '../fingerprint.js';
import { quoted } from './cells.js';
import { isFreeText } from './column-uses.js';
import { type ColumnLearner, learnersFor, numberLearner, withKnownDates } from './learn.js';
import type { TablePlan } from './plan.js';
import { PossibleRows, rowHasher, type Values } from './row-content.js';
import { Timeline } from './timeline.js';

export interface TableRow {
  readonly source: string;
  /** A numeric label too is a text, which `Number` reads. */
  readonly label: string;
  /** By column. A missing number is NaN, and a missing text is empty. */
  readonly values: Readonly<Record<string, number | string>>;
}

export interface TableContext {
  readonly plan: TablePlan;
  readonly missing?: readonly string[];
  readonly notes: readonly string[];
}

const BY_ROW =
  'The table has more rows than its columns allow different ones, so equal rows count as different cases.';

const isNumeric = ({ files }: TablePlan): boolean => files[0].labelMark !== undefined;

const holdsText = ({ files }: TablePlan, column: number): boolean => files[0].marks[column] === undefined;

function arrowColumns(rows: readonly Values[], numbersAt: number[], textsAt: number[]): Record<string, Data> {
  const columns: Record<string, Data> = {};
  if (numbersAt.length > 0) {
    const numbers = new Float32Array(rows.length * numbersAt.length);
    let at = 0;
    for (const row of rows) for (const column of numbersAt) numbers[at++] = row[column] as number;
    columns.numbers = fixedLists(numbers, numbersAt.length);
  }
  if (textsAt.length > 0) {
    const child = texts(rows.flatMap((row) => textsAt.map((column) => row[column] as string)));
    const type = new FixedSizeList(textsAt.length, new Field('item', child.type));
    columns.texts = makeData({ type, length: rows.length, child });
  }
  return columns;
}

function learntLabels(
  { first, label }: TablePlan,
  learner: ClassCounts | ColumnLearner,
): Pick<TableEncoding, 'classes' | 'counts' | 'target'> & { notes: string[] } {
  const column = `${first.source}: the label column ${quoted(label)}`;
  if (learner instanceof ClassCounts)
    return learner.finish((found) => `${column} has ${found}, and a classifier needs two. Is --label right?`);
  const { encoding } = learner.finish(undefined);
  if (encoding?.kind !== 'number')
    throw new UserError(`${column} does not vary in the training rows. Is --label right?`);
  return {
    classes: [],
    counts: [],
    target: { mean: encoding.mean, deviation: encoding.deviation },
    notes: [],
  };
}

function describe(
  plan: TablePlan,
  learners: readonly ColumnLearner[],
  labelLearner: ClassCounts | ColumnLearner,
): Pick<AboutExamples, 'encoding' | 'notes'> {
  const { first, label, unfit } = plan;
  const { notes, ...labels } = learntLabels(plan, labelLearner);
  const learnt = learners.map((learner, i) => learner.finish(unfit[i]));
  const columns = withKnownDates(learnt.flatMap(({ encoding }) => encoding ?? []));
  const remarks = [plan.labelSpellings, ...learnt].flatMap(({ note }) => note ?? []);
  if (columns.length === 0)
    throw new UserError(`${first.source} has no column to learn from. ${remarks.slice(0, 3).join(' ')}`);
  const [ofNumbers, ofText, ofDates] = ['number', 'text', 'date'].map(
    (wanted) => columns.filter(({ kind }) => kind === wanted).length,
  );
  const start = `${first.source} has ${first.hasHeader ? 'a' : 'no'} header${first.startsAt ? `, and its table starts on line ${first.startsAt}` : ''}.`;
  return {
    encoding: { kind: 'table', ...labels, columns, header: [...first.names], label, id: plan.id },
    notes: [
      start,
      `Label: ${quoted(label)}. Columns of numbers: ${ofNumbers}; of text: ${ofText}${ofDates ? `; of dates: ${ofDates}` : ''}.`,
      ...notes,
      ...remarks,
    ],
  };
}

class TablePlacer extends GatheredExamples<Values, Values> {
  private readonly numbersAt: number[];
  private readonly textsAt: number[];
  private readonly keyOf: (row: Values) => bigint;
  /** None with free text, of which any number of rows are possible. */
  private readonly possible?: PossibleRows;
  private readonly learners: ColumnLearner[];
  private readonly labels: ClassCounts | ColumnLearner;
  private readonly timeline?: Timeline;

  constructor(
    writer: ShardWriter,
    private readonly context: TableContext,
  ) {
    super(writer);
    const { plan } = context;
    const { names, unfit, uses } = plan;
    [this.numbersAt, this.textsAt] = [false, true].map((wanted) =>
      [...names.keys()].filter((i) => holdsText(plan, i) === wanted),
    );
    // By name, so that the order of a file's columns plays no part in the split.
    const [seenNumbers, seenTexts] = [this.numbersAt, this.textsAt].map((places) =>
      places.filter((i) => !unfit[i]).sort((a, b) => (names[a] < names[b] ? -1 : 1)),
    );
    this.labels = isNumeric(plan) ? numberLearner(plan.label) : new ClassCounts();
    this.keyOf = rowHasher(seenNumbers, seenTexts, uses);
    if (plan.time !== undefined) this.timeline = new Timeline(plan, plan.time);
    if (!seenTexts.some((i) => isFreeText(uses[i])))
      this.possible = new PossibleRows([...seenNumbers, ...seenTexts], plan.rows);
    this.learners = learnersFor(plan);
  }

  add({ row: { source, label, value }, split }: RowEntry<Example<Values>>): void {
    this.possible?.add(value, split === 'train');
    const { group } = this.context.plan;
    const name = group === undefined ? '' : (value[group] as string);
    const key = name === '' ? this.keyOf(value) : fingerprintOf(spellingKey(name));
    this.splits.add(key, this.labels instanceof ClassCounts ? label : '', split);
    this.timeline?.add(value, split === 'train');
    this.gather({ source, label, value, split });
  }

  async *finish(): AsyncGenerator<void> {
    const [{ plan, missing }, byRow] = [this.context, this.possible?.areFew];
    const latest = this.timeline?.latest(this.writer.plan.shares.val_share);
    const group = plan.group === undefined ? undefined : quoted(plan.names[plan.group]);
    yield* group
      ? this.writeAll({ byGroup: true }, `its ${group}`)
      : this.writeAll({ byRow, isHeldOut: latest?.has });
    const splitNote = group
      ? `Rows with the same ${group} stay in one split.`
      : (latest?.note ?? (byRow ? BY_ROW : []));
    const { encoding, notes } = describe(plan, this.learners, this.labels);
    const [numbers, textNames] = [this.numbersAt, this.textsAt].map((places) =>
      places.map((i) => plan.names[i]),
    );
    this.writer.about = {
      encoding: { ...encoding, missing },
      numbers,
      texts: textNames,
      split_by: byRow ? 'row' : 'content',
      notes: [...this.context.notes, ...notes].concat(splitNote),
    };
  }

  protected restored(values: Values): Values {
    return values;
  }

  protected bytesOf(values: Values): number {
    return this.textsAt.reduce((bytes, i) => bytes + (values[i] as string).length, 4 * values.length);
  }

  protected columnsOf(rows: Values[]): Record<string, Data> {
    return arrowColumns(rows, this.numbersAt, this.textsAt);
  }

  protected learn({ label, value }: Example<Values>, split: Split): void {
    const { labels } = this;
    const hasClasses = labels instanceof ClassCounts;
    if (hasClasses) labels.add(label, split);
    if (split !== 'train' || (hasClasses && label === IGNORED_CLASS)) return;
    if (!hasClasses) labels.add(Number(label), '', value);
    this.learners.forEach((learner, i) => learner.add(value[i], hasClasses ? label : '', value));
  }
}

export const TABLE: Storage<TableRow, Example<Values>, TableContext> = {
  name: 'table',
  placer: (writer, context) => new TablePlacer(writer, context),
  valuesOf: ({ source, label, value }, { plan }) => [
    { source, label, values: Object.fromEntries(plan.names.map((name, i) => [name, value[i]])) },
  ],
  rowOf({ source, label, values }, { plan }) {
    const value = plan.names.map((name) => values[name]);
    const fits = (cell: number | string, i: number): boolean =>
      holdsText(plan, i)
        ? typeof cell === 'string'
        : typeof cell === 'number' && Math.abs(Math.fround(cell)) !== Infinity;
    const isLabel =
      typeof label === 'string' && label !== '' && (!isNumeric(plan) || Number.isFinite(Number(label)));
    if (!isLabel || Object.keys(values).length !== value.length || !value.every(fits))
      throw new UserError(
        `${source}: a stage may change a row's label and values, but not their types or the table's columns.`,
      );
    return { source, label, value };
  },
};

export const table: BuiltInKind<TableRow> = kindWith(TABLE);
