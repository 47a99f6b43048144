// Tables to shards, in three passes: to see what the columns hold, to read the rows, and to write each in its split.
import { fromPull, UserError } from '@millrace/core';
import { type AboutExamples, fixedLists, IGNORED_CLASS, sum, texts } from '@millrace/core/internal';
import { type Data, Field, FixedSizeList, makeData } from 'apache-arrow';
import type { Observable } from 'rxjs';
import { describeNamedSplits } from '../conversion/named-splits.js';
import { type ConvertEvent, type ConvertOptions, inputsOf } from '../conversion/request.js';
import { listSources, type SourceFile } from '../conversion/sources.js';
import { type ShardWriter, writeShardSet } from '../conversion/shard-writer.js';
import { ClassTally, splitSettings } from '../examples/classes.js';
import { ExampleWriter } from '../examples/example-writer.js';
import { GatheredExamples, type PlacedExample } from '../examples/gathered-examples.js';
import type { Skipped } from '../skip.js';
import { type IsMissing, missingTest, nameIn, quoted } from './cells.js';
import { chooseTables } from './choose-tables.js';
import { type ColumnLearner, numberLearner, textLearner } from './learn.js';
import { type ColumnChoices, type FilePlan, planTables, type TablePlan } from './plan.js';
import { PossibleRows, rowHasher, type Values } from './row-content.js';
import { valueReader } from './survey.js';
import { isIndex } from './table-file.js';
import { type FoundTable, tablesIn } from './tables.js';

export interface ConvertTableOptions extends ConvertOptions, ColumnChoices {
  /** Whether the table starts with a header. It is judged from the first rows unless given. */
  readonly header?: boolean;
  /** The texts that stand for a missing value, in place of NA and the like. */
  readonly missing?: readonly string[];
}

const BY_ROW =
  'The table has more rows than its columns allow different ones, so equal rows count as different cases.';

type Progress = AsyncGenerator<{ items: number; bytes: number }>;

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

function describe(
  plan: TablePlan,
  learners: readonly ColumnLearner[],
  tally: ClassTally,
): Pick<AboutExamples, 'encoding' | 'notes'> {
  const { first, label, unfit } = plan;
  const { notes, ...labels } = tally.finish(
    (found) =>
      `${first.source}: the label column ${quoted(label)} has ${found}, and a classifier needs two. Is --label right?`,
  );
  const learnt = learners.map((learner, i) => learner.finish(unfit[i]));
  const columns = learnt.flatMap(({ encoding }) => encoding ?? []);
  const remarks = [plan.labelSpellings, ...learnt].flatMap(({ note }) => note ?? []);
  if (columns.length === 0)
    throw new UserError(`${first.source} has no column to learn from. ${remarks.slice(0, 3).join(' ')}`);
  const ofText = columns.filter(({ kind }) => kind === 'text').length;
  const start = `${first.source} has ${first.hasHeader ? 'a' : 'no'} header${first.startsAt ? `, and its table starts on line ${first.startsAt}` : ''}.`;
  return {
    encoding: { kind: 'table', ...labels, columns, header: [...first.names], label },
    notes: [
      start,
      `Label: ${quoted(label)}. Columns of numbers: ${columns.length - ofText}; of text: ${ofText}.`,
      ...notes,
      ...remarks,
    ],
  };
}

async function* examplesIn(
  tables: AsyncIterable<FoundTable<SourceFile>>,
  plan: TablePlan,
  isMissing: IsMissing,
  skip: (skipped: Skipped) => void,
): AsyncGenerator<{ examples: PlacedExample<Values>[]; reached: number }> {
  const filePlans = plan.files.values();
  for await (const { table, file, reached } of tables) {
    const { label: labelAt, columns, marks } = filePlans.next().value as FilePlan;
    const readers = columns.map((column, i) => valueReader(table, column, isMissing, marks[i]));
    for await (const { rows, leftOut } of table.pieces([labelAt, ...columns])) {
      leftOut.forEach(skip);
      const examples: PlacedExample<Values>[] = [];
      for (const row of rows) {
        const [source, cell] = [`${table.source}:${row.line}`, row.cells[labelAt]];
        if (plan.isUnlabelled(cell)) {
          const detail =
            cell === ''
              ? 'its label is empty'
              : `its label ${quoted(cell)} stands for a missing value, unless --missing lists others`;
          skip({ source, reason: 'unlabelled', detail });
          continue;
        }
        const [label, value] = [plan.labelSpellings.usual(nameIn(cell)), readers.map((read) => read(row))];
        examples.push({ source, label, value, split: file.split });
      }
      yield { examples, reached: reached() };
    }
  }
}

async function* fill(
  writer: ShardWriter,
  files: readonly SourceFile[],
  options: ConvertTableOptions,
): Progress {
  const { header, missing, label: given } = options;
  const isMissing = missingTest(missing);
  const hints = {
    header,
    isMissing,
    names: given === undefined || isIndex(String(given)) ? [] : [String(given)],
  };
  const inputs = Object.values(inputsOf(options)).flat();
  const skip = (skipped: Skipped): void => writer.skip(skipped);
  const { named, leftOut } = await chooseTables(tablesIn(files, inputs, hints, skip), given);
  leftOut.forEach(skip);
  async function* tables(): AsyncGenerator<FoundTable<SourceFile>> {
    for await (const { file, ...found } of tablesIn(files, inputs, hints)) {
      const { source } = found.table;
      if (leftOut.some((other) => other.source === source)) continue;
      yield { ...found, file: { ...file, split: named.get(source) ?? file.split } };
    }
  }
  const shares = { ...splitSettings(options), ...([...named.values()].includes('val') && { val_share: 0 }) };
  const plan = yield* planTables(tables(), options, isMissing);

  const { names, unfit } = plan;
  const isText = plan.files[0].marks.map((mark) => mark === undefined);
  const [numbersAt, textsAt] = [false, true].map((wanted) =>
    [...names.keys()].filter((i) => isText[i] === wanted),
  );
  // By name, so that the order of a file's columns plays no part in the split.
  const [seenNumbers, seenTexts] = [numbersAt, textsAt].map((places) =>
    places.filter((i) => !unfit[i]).sort((a, b) => (names[a] < names[b] ? -1 : 1)),
  );
  const possible = new PossibleRows([...seenNumbers, ...seenTexts], plan.rows);
  const learners = names.map((name, i) => (isText[i] ? textLearner(name) : numberLearner(name)));
  const shards = new ExampleWriter<Values>(writer, (rows) => arrowColumns(rows, numbersAt, textsAt));
  const tally = new ClassTally();
  const third = sum(files.map(({ bytes }) => bytes)) / 3;
  const gathered = new GatheredExamples(options.out, shares, rowHasher(seenNumbers, seenTexts));
  try {
    for await (const { examples, reached } of examplesIn(tables(), plan, isMissing, skip)) {
      for (const { value, split } of examples) possible.add(value, split === 'train');
      gathered.add(examples);
      yield { items: gathered.count, bytes: third + reached / 3 };
    }
    let written = 0;
    for (const examples of gathered.placed(skip, { byRow: possible.areFew })) {
      for (const example of examples) {
        const { label, value, split } = example;
        tally.add(label, split);
        if (split === 'train' && label !== IGNORED_CLASS)
          learners.forEach((learner, i) => learner.add(value[i]));
        const textBytes = textsAt.reduce((bytes, i) => bytes + (value[i] as string).length, 0);
        shards.add(split, example, 4 * value.length + textBytes);
        if (shards.isFull) await shards.flush();
      }
      written += examples.length;
      yield { items: gathered.count, bytes: third * (2 + written / Math.max(1, gathered.count)) };
    }
  } finally {
    gathered.close();
  }
  await shards.flush(true);
  const { encoding, notes } = describe(plan, learners, tally);
  const [numbers, textNames] = [numbersAt, textsAt].map((places) => places.map((i) => names[i]));
  writer.about = {
    encoding: { ...encoding, missing },
    numbers,
    texts: textNames,
    split_by: possible.areFew ? 'row' : 'content',
    notes: [
      ...leftOut.map(({ source, detail }) => `${source} is left out: ${detail}.`),
      ...describeNamedSplits(named),
      ...notes,
      ...(possible.areFew ? [BY_ROW] : []),
    ],
  };
}

/** CSV, TSV or Parquet tables with a column of classes. */
export function convertTable(options: ConvertTableOptions): Observable<ConvertEvent> {
  return fromPull(async function* () {
    const files = await listSources(inputsOf(options), options);
    const { label, header, ignore, text, keep, missing, decimal } = options;
    const settings = { label, header, ignore, text, keep, missing, decimal, ...splitSettings(options) };
    yield* writeShardSet({ kind: 'table', options, files, settings }, (writer) =>
      fill(writer, files, options),
    );
  });
}
