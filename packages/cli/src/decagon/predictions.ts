// What `millrace predict` gives for a graph: the scores of given pairs, or the likeliest new links.
import { UserError } from '@millrace/core';
import { LinkPredictor, type PairQuery, type ScoredLink } from '@millrace/eval';
import { readNamedPairs } from '@millrace/ingest/internal';
import type { Decagon } from '@millrace/models';
import { checkCsvPath, toCsv } from '../csv.js';
import type { Prediction, PredictRequest } from '../model-entry.js';
import type { OutputFile } from '../output-file.js';
import { count, counted, table } from '../terminal.js';

const DEFAULT_TOP = 10;
/** What is printed is held in memory. A file is written as the links come. */
const MOST_PRINTED_LINKS = 1_000_000;
/** A pair with no relation is scored under every one, so few are taken at a time. */
const PAIRS_AT_ONCE = 256;
const COLUMNS = ['source', 'relation', 'target', 'label', 'known', 'score', 'probability'] as const;

interface Request extends PredictRequest {
  readonly node?: string;
  readonly nodeType?: string;
  readonly columns?: readonly (string | number)[];
  readonly header?: boolean;
  readonly relation?: string;
  readonly top?: number;
}

type Batches = AsyncIterable<ScoredLink[]>;

async function* scoreFiles(predictor: LinkPredictor, { graph }: Decagon, request: Request): Batches {
  const { inputs, relation, node, top, encoding, acceptDamaged, columns, header } = request;
  if (node !== undefined || top !== undefined)
    throw new UserError(
      '--node and --top list new links, which needs no input. Leave out either them or the files.',
    );
  // With the types' names, a header such as book_id,user_id says which end is which.
  const { rowType, columnType } = graph.families.find(({ target }) => target) ?? graph.families[0];
  const nodeTypes = [rowType, columnType].map((type) => graph.types[type].name);
  const pairs: PairQuery[] = [];
  let isEmpty = true;
  for await (const pair of readNamedPairs(inputs, { encoding, acceptDamaged, columns, header, nodeTypes })) {
    isEmpty = false;
    if (pairs.push({ ...pair, relation: relation ?? pair.relation }) === PAIRS_AT_ONCE)
      yield await predictor.score(pairs.splice(0));
  }
  if (isEmpty) throw new UserError(`There are no pairs in ${inputs.join(', ')}.`);
  yield await predictor.score(pairs);
}

async function* newLinks(
  predictor: LinkPredictor,
  { node, nodeType, relation, top = DEFAULT_TOP }: Request,
): Batches {
  if (node === undefined && relation === undefined)
    throw new UserError('Give a file of pairs to score, or --node or --relation to list new links.');
  yield await predictor.top({ node: node?.normalize(), nodeType, relation, count: top });
}

const cellsOf = (link: ScoredLink): (string | number)[] => COLUMNS.map((column) => link[column] ?? '');

async function printed(batches: Batches): Promise<Prediction> {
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

async function written(out: OutputFile, batches: Batches): Promise<Prediction> {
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

export async function predict(network: Decagon, request: Request): Promise<Prediction> {
  const predictor = new LinkPredictor(network);
  try {
    const batches =
      request.inputs.length > 0 ? scoreFiles(predictor, network, request) : newLinks(predictor, request);
    return await (request.out ? written(request.out, batches) : printed(batches));
  } finally {
    predictor.dispose();
  }
}
