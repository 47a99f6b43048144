// What `millrace predict` gives for rows and images.
import { UserError } from '@millrace/core';
import { indexBySpelling, type TableEncoding } from '@millrace/core/internal';
import { type ClassPrediction, classPredictor } from '@millrace/eval';
import type { Example } from '@millrace/features';
import { readImages, readRows, type ReadRowsOptions } from '@millrace/ingest/internal';
import type { Classifier } from '@millrace/models';
import { checkCsvPath, toCsv } from '../csv.js';
import type { Prediction, PredictRequest } from '../model-entry.js';
import type { OutputFile } from '../output-file.js';
import { SkippedInputs } from '../skipped-inputs.js';
import { count, counted, percent, table, warn } from '../terminal.js';

const BATCH_ROWS = 128;
/** The terminal shows this many of the likeliest classes. */
const SHOWN_CLASSES = 3;
/** Printed results are held in memory; with --out there is no limit. */
const MAX_PRINTED_PROBABILITIES = 10e6;

type Sourced<T> = T & { readonly source: string };

async function* tableExamples(
  encoding: TableEncoding,
  request: PredictRequest,
  skipped: SkippedInputs,
): AsyncGenerator<Sourced<{ example: Example }>, void> {
  const known = encoding.columns.map((column) =>
    column.kind === 'text' ? indexBySpelling(['', ...column.categories]) : undefined,
  );
  const options: ReadRowsOptions = { ...(request as ReadRowsOptions), onSkip: skipped.add };
  for await (const { source, values } of readRows(request.inputs, encoding, options)) {
    values.forEach((value, i) => {
      if (!known[i] || known[i](value as string) !== undefined) return;
      // One warning for each column is enough.
      known[i] = undefined;
      warn(
        `${source}: the model does not know ${JSON.stringify(value)} in the column ${JSON.stringify(encoding.columns[i].name)}. ` +
          'Such a value counts as none of the known ones.',
      );
    });
    yield { source, example: values };
  }
}

async function* examplesOf(
  { encoding }: Classifier,
  request: PredictRequest,
  skipped: SkippedInputs,
): AsyncGenerator<Sourced<{ example: Example }>> {
  if (encoding.kind === 'table') return yield* tableExamples(encoding, request, skipped);
  for await (const picture of readImages(request.inputs, encoding, request)) {
    if ('reason' in picture) skipped.add(picture);
    else yield { source: picture.source, example: picture.pixels };
  }
}

async function* predictionsOf(
  model: Classifier,
  request: PredictRequest,
  skipped: SkippedInputs,
): AsyncGenerator<Sourced<ClassPrediction>[]> {
  const classify = classPredictor(model);
  const batch: Sourced<{ example: Example }>[] = [];
  let total = 0;
  async function take(): Promise<Sourced<ClassPrediction>[]> {
    const taken = batch.splice(0);
    total += taken.length;
    const predictions = await classify(taken.map(({ example }) => example));
    return predictions.map((prediction, i) => ({
      source: taken[i].source,
      ...prediction,
    }));
  }
  for await (const example of examplesOf(model, request, skipped))
    if (batch.push(example) === BATCH_ROWS) yield await take();
  if (batch.length > 0) yield await take();
  if (total === 0) throw skipped.refusal(`There are no rows in ${request.inputs.join(', ')}.`);
}

function predictionsTable(
  classes: readonly string[],
  predictions: readonly Sourced<ClassPrediction>[],
): string[] {
  const rows = predictions.map(({ source, label, probabilities }) => {
    const others = [...classes.keys()]
      .filter((other) => other !== label)
      .sort((a, b) => probabilities[b] - probabilities[a]);
    const next = others
      .slice(0, SHOWN_CLASSES - 1)
      .map((other) => `${classes[other]} ${percent(probabilities[other])}`);
    return [source, classes[label], percent(probabilities[label]).padStart(6), next.join(', ')];
  });
  return table([['source', 'class', 'probability', 'then'], ...rows], 4);
}

type Batches = AsyncIterable<Sourced<ClassPrediction>[]>;

async function written(file: OutputFile, batches: Batches, classes: readonly string[]): Promise<Prediction> {
  const out = file.path;
  checkCsvPath(out);
  let rows = 0;
  async function* lines(): AsyncGenerator<string> {
    yield await toCsv([['source', 'class', ...classes.map((name) => `p(${name})`)]]);
    for await (const batch of batches) {
      rows += batch.length;
      yield await toCsv(
        batch.map(({ source, label, probabilities }) => [
          source,
          classes[label],
          ...probabilities.map((p) => Number(p.toPrecision(7))),
        ]),
      );
    }
  }
  await file.write(lines());
  return { json: { out, rows, classes }, text: () => `Wrote ${counted(rows, 'prediction')} to ${out}.` };
}

async function printed(batches: Batches, classes: readonly string[]): Promise<Prediction> {
  const all: Sourced<ClassPrediction>[] = [];
  for await (const batch of batches) {
    if (all.push(...batch) * (classes.length + 5) > MAX_PRINTED_PROBABILITIES)
      throw new UserError(
        `There are more than ${count(all.length)} predictions, too many to print. Write them to a file with --out.`,
      );
  }
  const predictions = all.map(({ source, label, probabilities }) => ({
    source,
    class: classes[label],
    probabilities,
  }));
  return { json: { classes, predictions }, text: () => predictionsTable(classes, all) };
}

export async function predict(model: Classifier, request: PredictRequest): Promise<Prediction> {
  const { inputs, out } = request;
  const { classes, kind } = model.encoding;
  if (inputs.length === 0) throw new UserError(`Name the ${kind} to classify, after the weights.`);
  const skipped = new SkippedInputs();
  const batches = predictionsOf(model, request, skipped);
  const { json, text } = await (out === undefined
    ? printed(batches, classes)
    : written(out, batches, classes));
  return { json: { ...json, ...skipped.report() }, text };
}
