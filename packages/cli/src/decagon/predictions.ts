// What `millrace predict` gives for a graph: the scores of given pairs, or the likeliest new links.
import { UserError } from '@millrace/core';
import type { ScoredLink } from '@millrace/eval';
import type { decagon, OutputFile } from '@millrace/recipes';
import { checkCsvPath, toCsv } from '../csv.js';
import type { Loaded, Request, Result } from '../presenter.js';
import { count, counted, table } from '../terminal.js';

/** What is printed is held in memory. A file is written as the links come. */
const MOST_PRINTED_LINKS = 1_000_000;
const COLUMNS = ['source', 'relation', 'target', 'label', 'known', 'score', 'probability'] as const;

type Batches = AsyncIterable<ScoredLink[]>;

const cellsOf = (link: ScoredLink): (string | number)[] => COLUMNS.map((column) => link[column] ?? '');

async function printed(batches: Batches): Promise<Result> {
  const links: ScoredLink[] = [];
  for await (const batch of batches) {
    for (const link of batch) links.push(link);
    if (links.length > MOST_PRINTED_LINKS)
      throw new UserError(
        `There are more than ${count(MOST_PRINTED_LINKS)} links, too many to print. Write them to a file with --out.`,
      );
  }
  const shown = (cell: string | number): string => (typeof cell === 'number' ? cell.toFixed(4) : cell);
  return {
    json: { links },
    text: () => table([COLUMNS, ...links.map((link) => cellsOf(link).map(shown))], COLUMNS.indexOf('score')),
  };
}

async function written(out: OutputFile, batches: Batches): Promise<Result> {
  checkCsvPath(out.path);
  let links = 0;
  async function* lines(): AsyncGenerator<string> {
    yield await toCsv([COLUMNS]);
    for await (const batch of batches) {
      links += batch.length;
      yield await toCsv(batch.map(cellsOf));
    }
  }
  await out.write(lines());
  return {
    json: { out: out.path, count: links },
    text: () => `Wrote ${counted(links, 'link')} to ${out.path}.`,
  };
}

export function present(model: Loaded<typeof decagon>, request: Request): Promise<Result> {
  const batches = model.predict(request);
  return request.out ? written(request.out, batches) : printed(batches);
}
