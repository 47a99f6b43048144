// Batches of table rows or images with their classes.
import {
  type Cursor,
  type Dataset,
  defineDataset,
  type Encoding,
  IGNORED_LABEL,
  type LabelledBatch,
  randomFor,
  type ShardSet,
  type Split,
  UserError,
} from '@millrace/core';
import {
  type AboutExamples,
  aboutExamples,
  type DateOrder,
  fixedRows,
  IGNORED_CLASS,
  type ImageEncoding,
  indexBySpelling,
  plainDate,
  sliceLabelled,
  type TableEncoding,
} from '@millrace/core/internal';
import { type Data, type RecordBatch, Vector } from 'apache-arrow';
import type { Observable } from 'rxjs';
import { denseBatchesPerEpoch, packedRows, type RowBatchOptions } from '../rows/sized-rows.js';
import type { RowReader } from '../rows/window-loader.js';
import { type Augmentation, augmented } from './augment.js';
import { encoderOf, type Example, type Value } from './encode.js';
import { requireSameImages } from './same-images.js';

export interface LabelledBatchOptions extends RowBatchOptions {
  /** A trained model's. The shard set's own unless given. */
  readonly encoding?: Encoding;
  /** For pixels in a seeded order. A batch's changes follow from the seed and its place, as its rows do. */
  readonly augmentation?: Augmentation;
}

type ExampleReader = Required<RowReader<Example>> & { readonly rowBytes: number };

function imageReader(folder: string, stored: Encoding, wanted: ImageEncoding): ExampleReader {
  requireSameImages(folder, stored, wanted);
  const { height, width, channels, backbone } = wanted;
  const [column, rowBytes] = backbone
    ? ['vector', 4 * backbone.length]
    : ['pixels', height * width * channels];
  return {
    columns: [column],
    rowBytes,
    view: (batch) => fixedRows<Uint8Array | Float32Array>(batch, column),
  };
}

/** Among a row's stored numbers or texts. */
interface Place {
  readonly isText: boolean;
  readonly at: number;
  readonly dates?: { readonly order?: DateOrder };
}

export type ReadColumn = Pick<TableEncoding['columns'][number], 'name' | 'kind'>;

/** Dates come in one spelling, since another conversion may have written the same rows in another way. */
export function tableReader(
  folder: string,
  { numbers, texts, encoding }: AboutExamples,
  wanted: { readonly columns: readonly ReadColumn[] },
): ExampleReader {
  const [numberPlaces, textPlaces] = [numbers, texts].map(
    (names) => new Map(names.map((name, i) => [name, i])),
  );
  const stored = new Map(
    encoding.kind === 'table' ? encoding.columns.map((column) => [column.name, column]) : [],
  );
  const places = wanted.columns.map(({ name, kind }): Place => {
    const own = stored.get(name);
    const [number, text] = [numberPlaces.get(name), textPlaces.get(name)];
    if (number !== undefined && kind === 'date' && own)
      throw new UserError(
        `The column "${name}" holds numbers in ${folder}, but the model reads dates from it.`,
      );
    if (number !== undefined) return { isText: false, at: number };
    if (text !== undefined && kind === 'date')
      return { isText: true, at: text, dates: own?.kind === 'date' ? own : {} };
    if (text !== undefined && kind === 'text') return { isText: true, at: text };
    throw new UserError(
      text === undefined
        ? `${folder} has no column "${name}", which the model reads. Convert a table that has it.`
        : `The column "${name}" holds text in ${folder}, but the model reads numbers from it.`,
    );
  });
  const hasTexts = places.some(({ isText }) => isText);
  const hasNumbers = places.some(({ isText }) => !isText);
  return {
    columns: [...(hasNumbers ? ['numbers'] : []), ...(hasTexts ? ['texts'] : [])],
    rowBytes: 4 * numbers.length + 16 * texts.length,
    view(batch) {
      const numbersOf = hasNumbers ? fixedRows(batch, 'numbers') : () => [];
      const allTexts = hasTexts ? sharedTexts(batch.getChild('texts')?.data[0].children[0] as Data) : [];
      for (const { at, dates } of places) {
        for (let i = at; dates && i < allTexts.length; i += texts.length)
          allTexts[i] = plainDate(allTexts[i], dates.order);
      }
      return (row) => {
        const values = numbersOf(row);
        return places.map(({ isText, at }): Value =>
          isText ? allTexts[row * texts.length + at] : values[at],
        );
      };
    },
  };
}

/** Equal texts become one string, since a window of rows stays in memory. */
function sharedTexts(column: Data): string[] {
  const seen = new Map<string, string>();
  return Array.from(new Vector([column]) as Iterable<string>, (text) => {
    if (!seen.has(text)) seen.set(text, text);
    return seen.get(text) as string;
  });
}

function labelReader(
  folder: string,
  stored: Encoding,
  { classes }: Encoding,
): (batch: RecordBatch) => Int32Array {
  const labelOf = indexBySpelling(classes);
  const unknown = stored.classes.find((name) => labelOf(name) === undefined);
  if (unknown !== undefined) {
    const known = `${classes.slice(0, 10).join(', ')}${classes.length > 10 ? ' and more' : ''}`;
    throw new UserError(
      `${folder} has the class "${unknown}", which the model does not know: it has ${known}. Leave that class out, or train a new run.`,
    );
  }
  return (batch) =>
    Int32Array.from(batch.getChild('label') as Iterable<string>, (name) =>
      name === IGNORED_CLASS ? IGNORED_LABEL : (labelOf(name) as number),
    );
}

const exampleReader = (folder: string, about: AboutExamples, encoding: Encoding): ExampleReader =>
  encoding.kind === 'table'
    ? tableReader(folder, about, encoding)
    : imageReader(folder, about.encoding, encoding);

/** Another conversion's dates may have their day and month the other way round. */
export function withDatesOf(stored: Encoding, wanted: Encoding): Encoding {
  if (stored.kind !== 'table' || wanted.kind !== 'table') return wanted;
  const orders = new Map(
    stored.columns.map((column) => [column.name, column.kind === 'date' && column.order]),
  );
  const columns = wanted.columns.map((column) =>
    column.kind === 'date' ? { ...column, order: orders.get(column.name) || column.order } : column,
  );
  return { ...wanted, columns };
}

export interface EncodedExample {
  /** A row's scaled numbers, one-hot categories, words and parts of dates, or scaled pixels [height, width, channels]. */
  readonly inputs: Float32Array;
  /** As it was written. */
  readonly label: string;
}

export function encodedExamples(shards: ShardSet): RowReader<EncodedExample> {
  const about = aboutExamples(shards);
  const [examples, encode] = [exampleReader(shards.folder, about, about.encoding), encoderOf(about.encoding)];
  return {
    columns: [...examples.columns, 'label'],
    view(batch) {
      const [exampleAt, labels] = [examples.view(batch), batch.getChild('label')];
      return (row) => ({ inputs: encode([exampleAt(row)]).values, label: labels?.get(row) as string });
    },
  };
}

export function requireClasses(shards: ShardSet): void {
  if (aboutExamples(shards).encoding.classes.length > 0) return;
  throw new UserError(
    `${shards.folder} has a number as its label, and a classifier needs classes. Convert it without --numeric-label, or train a recipe of your own.`,
  );
}

/** Throws a `UserError` at once if the shards do not fit the encoding. */
export function labelledBatches(
  shards: ShardSet,
  split: Split | 'all',
  options: LabelledBatchOptions,
): Observable<LabelledBatch> {
  requireClasses(shards);
  const { folder } = shards;
  const about = aboutExamples(shards);
  const { encoding = about.encoding } = options;
  if (encoding.kind !== about.encoding.kind) {
    throw new UserError(
      `${folder} holds data of the kind ${about.encoding.kind}, but the model reads ${encoding.kind}. Use "millrace convert ${encoding.kind}".`,
    );
  }
  const examples = exampleReader(folder, about, encoding);
  const labelsOf = labelReader(folder, about.encoding, encoding);
  const reader: RowReader<{ example: Example; label: number }> = {
    columns: [...examples.columns, 'label'],
    view(batch) {
      const [exampleAt, labels] = [examples.view(batch), labelsOf(batch)];
      return (row) => ({ example: exampleAt(row), label: labels[row] });
    },
  };
  const encode = encoderOf(encoding);
  const { augmentation, seed } = options;
  function shown(rows: readonly { example: Example }[], { epoch, position }: Cursor): Example[] {
    if (!augmentation || seed === undefined || encoding.kind !== 'images' || encoding.backbone)
      return rows.map(({ example }) => example);
    const random = randomFor(seed, 'augmentation', epoch, position);
    return rows.map(({ example }) => augmented(example as Uint8Array, encoding, augmentation, random));
  }
  return packedRows(
    shards.split(split),
    reader,
    { ...options, rowBytes: examples.rowBytes },
    ({ rows, start, next }) => ({
      ...encode(shown(rows, start)),
      labels: Int32Array.from(rows, ({ label }) => label),
      samples: rows.filter(({ label }) => label !== IGNORED_LABEL).length,
      next,
    }),
  );
}

/** For a table or for images. */
export function labelledDataset(
  shards: ShardSet,
  split: Split | 'all',
  options: Pick<LabelledBatchOptions, 'batchSize' | 'encoding' | 'augmentation'>,
): Dataset<LabelledBatch> {
  const examples = shards.split(split);
  // Shards that do not fit the encoding are refused now, and not at the first batch.
  labelledBatches(shards, split, options);
  return defineDataset({
    rows: examples.rows,
    batchesPerEpoch: denseBatchesPerEpoch(examples, options.batchSize),
    identity: examples,
    batches: (from, order) => labelledBatches(shards, split, { ...options, ...order, from }),
    slice: sliceLabelled,
  });
}
