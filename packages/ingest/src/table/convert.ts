// Tables to shards, in two passes: one to see what the columns hold, and one to write them and learn their scaling.
import { fromPull, UserError } from '@millrace/core';
import { type AboutExamples, fixedLists, IGNORED_CLASS, sum, texts } from '@millrace/core/internal';
import { type Data, Field, FixedSizeList, makeData } from 'apache-arrow';
import type { Observable } from 'rxjs';
import { describeNamedSplits, namedSplits } from '../conversion/named-splits.js';
import { type ConvertEvent, type ConvertOptions, inputsOf } from '../conversion/request.js';
import { listSources, type SourceFile } from '../conversion/sources.js';
import { type ShardWriter, writeShardSet } from '../conversion/shard-writer.js';
import { ClassTally, splitSettings, stratifiedSplit } from '../examples/classes.js';
import { ExampleWriter } from '../examples/example-writer.js';
import type { Skipped } from '../skip.js';
import { missingTest, nameIn, quoted } from './cells.js';
import { type ColumnLearner, type Learnt, numberLearner, textLearner } from './learn.js';
import { Overlap } from './overlap.js';
import { type ColumnChoices, type FilePlan, planTables, type TablePlan } from './plan.js';
import { valueReader } from './survey.js';
import { isIndex } from './table-file.js';
import { type FoundTable, tablesIn, tableTest } from './tables.js';

export interface ConvertTableOptions extends ConvertOptions, ColumnChoices {
  /** Whether the table starts with a header. It is judged from the first rows unless given. */
  readonly header?: boolean;
  /** The texts that stand for a missing value, in place of NA and the like. */
  readonly missing?: readonly string[];
}

type Values = (number | string)[];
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
  const { first, label, names, rowNumbers } = plan;
  const { notes, ...labels } = tally.finish(
    (found) =>
      `${first.source}: the label column ${quoted(label)} has ${found}, and a classifier needs two. Is --label right?`,
  );
  const learnt = names.map((name, i): Learnt =>
    rowNumbers.has(name)
      ? { note: `The column ${quoted(name)} is left out: it numbers the rows.` }
      : learners[i].finish(),
  );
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
  const named = await namedSplits(files, tableTest(inputs));
  async function* tables(skip?: (skipped: Skipped) => void): AsyncGenerator<FoundTable<SourceFile>> {
    for await (const { file, ...found } of tablesIn(files, inputs, hints, skip)) {
      const split = (file.split === 'train' && named.get(found.table.source)) || file.split;
      yield { ...found, file: { ...file, split } };
    }
  }
  const shares = { ...splitSettings(options), ...([...named.values()].includes('val') && { val_share: 0 }) };
  const plan = yield* planTables(tables(), options, isMissing);

  const { names } = plan;
  const isText = plan.files[0].marks.map((mark) => mark === undefined);
  const [numbersAt, textsAt] = [false, true].map((wanted) =>
    [...names.keys()].filter((i) => isText[i] === wanted),
  );
  const learners = names.map((name, i) => (isText[i] ? textLearner(name) : numberLearner(name)));
  const examples = new ExampleWriter<Values>(writer, (rows) => arrowColumns(rows, numbersAt, textsAt));
  const [tally, splitOf] = [new ClassTally(), stratifiedSplit(plan.counts, shares)];
  const filePlans = plan.files.values();
  const totalBytes = sum(files.map(({ bytes }) => bytes));
  const overlap = named.size > 0 || files.some(({ split }) => split !== 'train') ? new Overlap() : undefined;
  const seenAt = [...names.keys()].filter((i) => !plan.rowNumbers.has(names[i]));
  let items = 0;
  for await (const { table, file, reached } of tables((skipped) => writer.skip(skipped))) {
    const { label: labelAt, columns, marks } = filePlans.next().value as FilePlan;
    const readers = columns.map((column, i) => valueReader(table, column, isMissing, marks[i]));
    for await (const { rows, leftOut } of table.pieces([labelAt, ...columns])) {
      for (const skipped of leftOut) writer.skip(skipped);
      for (const row of rows) {
        const [source, cell] = [`${table.source}:${row.line}`, row.cells[labelAt]];
        if (isMissing(cell)) {
          const detail =
            cell === ''
              ? 'its label is empty'
              : `its label ${quoted(cell)} stands for a missing value, unless --missing lists others`;
          writer.skip({ source, reason: 'unlabelled', detail });
          continue;
        }
        const [label, value] = [plan.labelSpellings.usual(nameIn(cell)), readers.map((read) => read(row))];
        const split = file.split === 'train' ? splitOf(label) : file.split;
        tally.add(label, split);
        overlap?.add(
          file.split,
          label,
          seenAt.map((i) => value[i]),
        );
        if (split === 'train' && label !== IGNORED_CLASS)
          learners.forEach((learner, i) => learner.add(value[i]));
        const textBytes = textsAt.reduce((bytes, i) => bytes + (value[i] as string).length, 0);
        examples.add(split, { source, label, value }, 4 * value.length + textBytes);
        if (examples.isFull) await examples.flush();
      }
      yield { items: (items += rows.length), bytes: (totalBytes + reached()) / 2 };
    }
  }
  await examples.flush(true);
  const { encoding, notes } = describe(plan, learners, tally);
  const [numbers, textNames] = [numbersAt, textsAt].map((places) => places.map((i) => names[i]));
  writer.about = {
    encoding: { ...encoding, missing },
    numbers,
    texts: textNames,
    notes: [...(overlap?.notes() ?? []), ...describeNamedSplits(named), ...notes],
  };
}

/** CSV, TSV or Parquet tables with a column of classes. */
export function convertTable(options: ConvertTableOptions): Observable<ConvertEvent> {
  return fromPull(async function* () {
    const files = await listSources(inputsOf(options), options.out);
    const { label, header, ignore, text, missing, decimal } = options;
    const settings = { label, header, ignore, text, missing, decimal, ...splitSettings(options) };
    yield* writeShardSet({ kind: 'table', options, files, settings }, (writer) =>
      fill(writer, files, options),
    );
  });
}
