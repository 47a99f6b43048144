// What `millrace predict` gives for rows and images.
import { UserError } from '@millrace/core';
import type { ClassifiedRow, classifier, OutputFile } from '@millrace/recipes';
import { checkCsvPath, toCsv } from '../csv.js';
import type { Loaded, Request, Result } from '../presenter.js';
import { SkippedInputs } from '../skipped-inputs.js';
import { count, counted, percent, table } from '../terminal.js';

/** The terminal shows this many of the likeliest classes. */
const SHOWN_CLASSES = 3;
/** Printed results are held in memory; with --out there is no limit. */
const MAX_PRINTED_PROBABILITIES = 10e6;

function predictionsTable(classes: readonly string[], predictions: readonly ClassifiedRow[]): string[] {
  const rows = predictions.map(({ source, class: name, probabilities }) => {
    const label = classes.indexOf(name);
    const others = [...classes.keys()]
      .filter((other) => other !== label)
      .sort((a, b) => probabilities[b] - probabilities[a]);
    const next = others
      .slice(0, SHOWN_CLASSES - 1)
      .map((other) => `${classes[other]} ${percent(probabilities[other])}`);
    return [source, name, percent(probabilities[label]).padStart(6), next.join(', ')];
  });
  return table([['source', 'class', 'probability', 'then'], ...rows], 4);
}

type Batches = AsyncIterable<ClassifiedRow[]>;

async function written(file: OutputFile, batches: Batches, classes: readonly string[]): Promise<Result> {
  const out = file.path;
  checkCsvPath(out);
  let rows = 0;
  async function* lines(): AsyncGenerator<string> {
    yield await toCsv([['source', 'class', ...classes.map((name) => `p(${name})`)]]);
    for await (const batch of batches) {
      rows += batch.length;
      yield await toCsv(
        batch.map(({ source, class: name, probabilities }) => [
          source,
          name,
          ...probabilities.map((p) => Number(p.toPrecision(7))),
        ]),
      );
    }
  }
  await file.write(lines());
  return { json: { out, rows, classes }, text: () => `Wrote ${counted(rows, 'prediction')} to ${out}.` };
}

async function printed(batches: Batches, classes: readonly string[]): Promise<Result> {
  const all: ClassifiedRow[] = [];
  for await (const batch of batches) {
    if (all.push(...batch) * (classes.length + 5) > MAX_PRINTED_PROBABILITIES)
      throw new UserError(
        `There are more than ${count(all.length)} predictions, too many to print. Write them to a file with --out.`,
      );
  }
  return { json: { classes, predictions: all }, text: () => predictionsTable(classes, all) };
}

export async function present(
  model: Loaded<typeof classifier>,
  { out, ...request }: Request,
): Promise<Result> {
  const { classes } = model.network.encoding;
  const skipped = new SkippedInputs();
  const batches = model.predict({ ...request, onSkip: skipped.add });
  const { json, text } = await (out === undefined
    ? printed(batches, classes)
    : written(out, batches, classes));
  return { json: { ...json, ...skipped.report() }, text };
}
