// What `millrace predict` gives for a graph: the scores of given pairs, or the likeliest new links.
import { UserError } from '@millrace/core';
import { LinkPredictor, type PairQuery, type ScoredLink } from '@millrace/eval';
import { readNamedPairs } from '@millrace/ingest/internal';
import type { Decagon } from '@millrace/models';
import { checkCsvPath, toCsv } from '../csv.js';
import type { Prediction, PredictRequest } from '../model-entry.js';
import { count, counted, table } from '../terminal.js';

const DEFAULT_TOP = 10;
const MOST_LINKS = 1_000_000;
/** A pair with no relation is scored under every one, so few at a time lets the limit be met early. */
const PAIRS_AT_ONCE = 256;
const COLUMNS = ['source', 'relation', 'target', 'label', 'known', 'score', 'probability'] as const;

interface Request extends PredictRequest {
  readonly node?: string;
  readonly relation?: string;
  readonly top?: number;
}

async function scoreFiles(
  predictor: LinkPredictor,
  { inputs, relation, node, top }: Request,
): Promise<ScoredLink[]> {
  if (node !== undefined || top !== undefined)
    throw new UserError(
      '--node and --top list new links, which needs no input. Leave out either them or the files.',
    );
  const [pairs, links]: [PairQuery[], ScoredLink[]] = [[], []];
  async function flush(): Promise<void> {
    for (const link of await predictor.score(pairs.splice(0))) links.push(link);
    if (links.length > MOST_LINKS)
      throw new UserError(
        `The input comes to more than the limit of ${count(MOST_LINKS)} links. Divide it, or name one --relation.`,
      );
  }
  for await (const pair of readNamedPairs(inputs))
    if (pairs.push({ ...pair, relation: relation ?? pair.relation }) === PAIRS_AT_ONCE) await flush();
  await flush();
  if (links.length === 0) throw new UserError(`There are no pairs in ${inputs.join(', ')}.`);
  return links;
}

function newLinks(
  predictor: LinkPredictor,
  { node, relation, top = DEFAULT_TOP }: Request,
): Promise<ScoredLink[]> {
  if (node === undefined && relation === undefined)
    throw new UserError('Give a file of pairs to score, or --node or --relation to list new links.');
  return predictor.top({ node: node?.normalize(), relation, count: top });
}

export async function predict(network: Decagon, request: Request): Promise<Prediction> {
  if (request.out !== undefined) checkCsvPath(request.out.path);
  const predictor = new LinkPredictor(network);
  let links: ScoredLink[];
  try {
    links = await (request.inputs.length > 0 ? scoreFiles : newLinks)(predictor, request);
  } finally {
    predictor.dispose();
  }
  const rows = (): (string | number)[][] => [
    [...COLUMNS],
    ...links.map((link) => COLUMNS.map((column) => link[column] ?? '')),
  ];
  const { out } = request;
  if (out === undefined) {
    const shown = (cell: string | number): string => (typeof cell === 'number' ? cell.toFixed(4) : cell);
    return {
      json: { links },
      text: () =>
        table(
          rows().map((row) => row.map(shown)),
          COLUMNS.indexOf('score'),
        ),
    };
  }
  await out.write(await toCsv(rows()));
  return {
    json: { out: out.path, count: links.length },
    text: () => `Wrote ${counted(links.length, 'link')} to ${out.path}.`,
  };
}
