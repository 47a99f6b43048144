// The classes of a table's rows, or of images.
import { type Encoding, UserError } from '@millrace/core';
import {
  type ColumnEncoding,
  dateIn,
  type DateOrder,
  type ImageEncoding,
  indexBySpelling,
  type TableEncoding,
} from '@millrace/core/internal';
import { classPredictor } from '@millrace/eval';
import type { Example } from '@millrace/features';
import {
  type Picture,
  readPictures,
  throughKeptBackbone,
  readUnlabelled,
  type ReadUnlabelledOptions,
} from '@millrace/ingest/internal';
import type { Classifier } from '@millrace/models';
import type { Log } from '../log.js';
import type { PredictContext, PredictRequest } from '../recipe.js';
import { refuse, trackSkips } from '../skipping.js';
import { keptBackboneOf } from './kept-backbone.js';

const BATCH_ROWS = 128;

export interface ClassRequest
  extends PredictRequest, Pick<ReadUnlabelledOptions, 'header' | 'decimal' | 'id'> {
  /** Whether the day or the month comes first, if not as in the training table. */
  readonly dates?: DateOrder;
}

export interface ClassifiedRow {
  readonly source: string;
  /** The row's cell in the table's column of ids, if it has one. */
  readonly id?: string;
  readonly class: string;
  /** In the order of the network's `encoding.classes`. */
  readonly probabilities: readonly number[];
}

interface SourcedExample {
  readonly source: string;
  readonly id?: string;
  readonly example: Example;
}

type Reading = ClassRequest & Required<Pick<PredictRequest, 'inputs' | 'onSkip'>>;

function withDateOrder(encoding: Encoding, order?: DateOrder): Encoding {
  if (encoding.kind !== 'table' || !order) return encoding;
  return {
    ...encoding,
    columns: encoding.columns.map((column) => (column.kind === 'date' ? { ...column, order } : column)),
  };
}

/** A function that says whether the model can make anything of a column's text. */
function knownIn(column: ColumnEncoding): ((text: string) => unknown) | undefined {
  if (column.kind === 'date') return (text) => dateIn(text, column.order);
  return column.kind === 'text' && !column.terms ? indexBySpelling(column.categories) : undefined;
}

async function* tableExamples(
  encoding: TableEncoding,
  request: Reading,
  log: Log,
): AsyncGenerator<SourcedExample, void> {
  const known = encoding.columns.map(knownIn);
  for await (const { source, id, values } of readUnlabelled(request.inputs, encoding, request)) {
    values.forEach((value, i) => {
      if (value === '' || !known[i] || known[i](value as string) !== undefined) return;
      // One warning for each column is enough.
      known[i] = undefined;
      log.warn(
        `${source}: the model does not know ${JSON.stringify(value)} in the column ${JSON.stringify(encoding.columns[i].name)}. ` +
          `Such a value counts as ${encoding.columns[i].kind === 'date' ? 'missing' : 'none of the known ones'}.`,
      );
    });
    yield { source, id, example: values };
  }
}

async function* readablePictures(encoding: ImageEncoding, request: Reading): AsyncGenerator<Picture> {
  for await (const picture of readPictures(request.inputs, encoding, request)) {
    if ('reason' in picture) request.onSkip(picture);
    else yield picture;
  }
}

async function* examplesOf(
  model: Classifier,
  encoding: Encoding,
  request: Reading,
  log: Log,
): AsyncGenerator<SourcedExample, void> {
  if (encoding.kind === 'table') return yield* tableExamples(encoding, request, log);
  const [pictures, kept] = [readablePictures(encoding, request), await keptBackboneOf(model)];
  if (kept) return yield* throughKeptBackbone(pictures, encoding, kept);
  for await (const { source, pixels } of pictures) yield { source, example: pixels };
}

export async function* predict(
  model: Classifier,
  request: ClassRequest,
  { log }: PredictContext<unknown>,
): AsyncGenerator<ClassifiedRow[]> {
  const { inputs = [], onSkip = refuse } = request;
  const encoding = withDateOrder(model.encoding, request.dates);
  const { classes, kind } = encoding;
  if (inputs.length === 0) throw new UserError(`Name the ${kind} to classify, after the weights.`);
  const [classify, { skip, refusal }] = [classPredictor(model, encoding), trackSkips(onSkip)];
  const batch: SourcedExample[] = [];
  let total = 0;
  async function flush(): Promise<ClassifiedRow[]> {
    const taken = batch.splice(0);
    total += taken.length;
    const predictions = await classify(taken.map(({ example }) => example));
    return predictions.map(({ label, probabilities }, i) => ({
      source: taken[i].source,
      ...(taken[i].id !== undefined && { id: taken[i].id }),
      class: classes[label],
      probabilities,
    }));
  }
  for await (const example of examplesOf(model, encoding, { ...request, inputs, onSkip: skip }, log))
    if (batch.push(example) === BATCH_ROWS) yield await flush();
  if (batch.length > 0) yield await flush();
  if (total === 0) throw refusal(`There are no rows in ${inputs.join(', ')}.`);
}
