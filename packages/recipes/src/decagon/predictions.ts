// For a graph: the scores of given pairs, or the likeliest new links.
import { UserError } from '@millrace/core';
import { LinkPredictor, type PairQuery, type ScoredLink } from '@millrace/eval';
import { readNamedPairs } from '@millrace/ingest/internal';
import type { Decagon } from '@millrace/models';
import type { PredictRequest } from '../recipe.js';

const DEFAULT_TOP = 10;
/** A pair with no relation is scored under every one, so few are taken at a time. */
const PAIRS_AT_ONCE = 256;

export interface LinkRequest extends PredictRequest {
  readonly node?: string;
  readonly nodeType?: string;
  readonly columns?: readonly (string | number)[];
  readonly header?: boolean;
  readonly relation?: string;
  readonly top?: number;
}

type Batches = AsyncIterable<ScoredLink[]>;

async function* scoreFiles(predictor: LinkPredictor, { graph }: Decagon, request: LinkRequest): Batches {
  const { inputs = [], relation, node, top, encoding, acceptDamaged, columns, header } = request;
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
  { node, nodeType, relation, top = DEFAULT_TOP }: LinkRequest,
): Batches {
  if (node === undefined && relation === undefined)
    throw new UserError('Give a file of pairs to score, or --node or --relation to list new links.');
  yield await predictor.top({ node: node?.normalize(), nodeType, relation, count: top });
}

export async function* predict(network: Decagon, request: LinkRequest): Batches {
  const predictor = new LinkPredictor(network);
  try {
    yield* request.inputs?.length ? scoreFiles(predictor, network, request) : newLinks(predictor, request);
  } finally {
    predictor.dispose();
  }
}
