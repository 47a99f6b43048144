// The classes of a table's rows, or of images.
import { UserError } from '@millrace/core';
import { indexBySpelling, type TableEncoding } from '@millrace/core/internal';
import { classPredictor } from '@millrace/eval';
import type { Example } from '@millrace/features';
import { readPictures, readUnlabelled, type ReadUnlabelledOptions } from '@millrace/ingest/internal';
import type { Classifier } from '@millrace/models';
import type { Log } from '../log.js';
import type { PredictContext, PredictRequest } from '../recipe.js';
import { refuse, trackSkips } from '../skipping.js';

const BATCH_ROWS = 128;

export interface ClassRequest extends PredictRequest, Pick<ReadUnlabelledOptions, 'header' | 'decimal'> {}

export interface ClassifiedRow {
  readonly source: string;
  readonly class: string;
  /** In the order of the network's `encoding.classes`. */
  readonly probabilities: readonly number[];
}

interface SourcedExample {
  readonly source: string;
  readonly example: Example;
}

type Reading = ClassRequest & Required<Pick<PredictRequest, 'inputs' | 'onSkip'>>;

async function* tableExamples(
  encoding: TableEncoding,
  request: Reading,
  log: Log,
): AsyncGenerator<SourcedExample, void> {
  const known = encoding.columns.map((column) =>
    column.kind === 'text' ? indexBySpelling(['', ...column.categories]) : undefined,
  );
  for await (const { source, values } of readUnlabelled(request.inputs, encoding, request)) {
    values.forEach((value, i) => {
      if (!known[i] || known[i](value as string) !== undefined) return;
      // One warning for each column is enough.
      known[i] = undefined;
      log.warn(
        `${source}: the model does not know ${JSON.stringify(value)} in the column ${JSON.stringify(encoding.columns[i].name)}. ` +
          'Such a value counts as none of the known ones.',
      );
    });
    yield { source, example: values };
  }
}

async function* examplesOf(
  { encoding }: Classifier,
  request: Reading,
  log: Log,
): AsyncGenerator<SourcedExample> {
  if (encoding.kind === 'table') return yield* tableExamples(encoding, request, log);
  for await (const picture of readPictures(request.inputs, encoding, request)) {
    if ('reason' in picture) request.onSkip(picture);
    else yield { source: picture.source, example: picture.pixels };
  }
}

export async function* predict(
  model: Classifier,
  request: ClassRequest,
  { log }: PredictContext<unknown>,
): AsyncGenerator<ClassifiedRow[]> {
  const { inputs = [], onSkip = refuse } = request;
  const { classes, kind } = model.encoding;
  if (inputs.length === 0) throw new UserError(`Name the ${kind} to classify, after the weights.`);
  const [classify, { skip, refusal }] = [classPredictor(model), trackSkips(onSkip)];
  const batch: SourcedExample[] = [];
  let total = 0;
  async function flush(): Promise<ClassifiedRow[]> {
    const taken = batch.splice(0);
    total += taken.length;
    const predictions = await classify(taken.map(({ example }) => example));
    return predictions.map(({ label, probabilities }, i) => ({
      source: taken[i].source,
      class: classes[label],
      probabilities,
    }));
  }
  for await (const example of examplesOf(model, { ...request, inputs, onSkip: skip }, log))
    if (batch.push(example) === BATCH_ROWS) yield await flush();
  if (batch.length > 0) yield await flush();
  if (total === 0) throw refusal(`There are no rows in ${inputs.join(', ')}.`);
}
