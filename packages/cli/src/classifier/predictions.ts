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

function predictionsTable(
  classes: readonly string[],
  predictions: readonly ClassifiedRow[],
  idName: string,
): string[] {
  const hasIds = predictions.some(({ id }) => id !== undefined);
  const rows = predictions.map(({ source, id = '', class: name, probabilities }) => {
    const label = classes.indexOf(name);
    const others = [...classes.keys()]
      .filter((other) => other !== label)
      .sort((a, b) => probabilities[b] - probabilities[a]);
    const next = others
      .slice(0, SHOWN_CLASSES - 1)
      .map((other) => `${classes[other]} ${percent(probabilities[other])}`);
    return [
      source,
      ...(hasIds ? [id] : []),
      name,
      percent(probabilities[label]).padStart(6),
      next.join(', '),
    ];
  });
  return table([['source', ...(hasIds ? [idName] : []), 'class', 'probability', 'then'], ...rows], 5);
}

type Batches = AsyncIterable<ClassifiedRow[]>;

async function written(
  file: OutputFile,
  batches: Batches,
  classes: readonly string[],
  idName?: string,
): Promise<Result> {
  const out = file.path;
  checkCsvPath(out);
  let rows = 0;
  async function* lines(): AsyncGenerator<string> {
    yield await toCsv([
      ['source', 'class', ...classes.map((name) => `p(${name})`), ...(idName === undefined ? [] : [idName])],
    ]);
    for await (const batch of batches) {
      rows += batch.length;
      yield await toCsv(
        batch.map(({ source, id = '', class: name, probabilities }) => [
          source,
          name,
          ...probabilities.map((p) => Number(p.toPrecision(7))),
          ...(idName === undefined ? [] : [id]),
        ]),
      );
    }
  }
  await file.write(lines());
  return { json: { out, rows, classes }, text: () => `Wrote ${counted(rows, 'prediction')} to ${out}.` };
}

async function printed(batches: Batches, classes: readonly string[], idName = ''): Promise<Result> {
  const all: ClassifiedRow[] = [];
  for await (const batch of batches) {
    if (all.push(...batch) * (classes.length + 5) > MAX_PRINTED_PROBABILITIES)
      throw new UserError(
        `There are more than ${count(all.length)} predictions, too many to print. Write them to a file with --out.`,
      );
  }
  return { json: { classes, predictions: all }, text: () => predictionsTable(classes, all, idName) };
}

export async function present(
  model: Loaded<typeof classifier>,
  { out, ...request }: Request,
): Promise<Result> {
  const { encoding } = model.network;
  const { classes } = encoding;
  const idName = encoding.kind === 'table' ? ((request as { id?: string }).id ?? encoding.id) : undefined;
  const skipped = new SkippedInputs();
  const batches = model.predict({ ...request, onSkip: skipped.add });
  const { json, text } = await (out === undefined
    ? printed(batches, classes, idName)
    : written(out, batches, classes, idName));
  return { json: { ...json, ...skipped.report() }, text };
}
