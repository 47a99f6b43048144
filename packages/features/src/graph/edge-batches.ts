// Training batches over all families and relations at once. Encoding the graph costs the same whatever a batch
// holds, so a batch of one relation, as in the original, would waste nearly all of it.
import {
  type Cursor,
  type Dataset,
  defineDataset,
  type EdgeBatch,
  type Edges,
  type Family,
  fromPull,
  type Graph,
  permutation,
} from '@millrace/core';
import { declareSource, relationsWhere, sliceEdges, sum } from '@millrace/core/internal';
import type { Observable } from 'rxjs';
import { inBursts } from '../rows/bursts.js';
import { candidateSampler } from './candidates.js';
import { Draws } from './draws.js';
import { hasRoomForNegatives, NegativeSampler } from './negatives.js';
import { RelationIndex } from './relation-index.js';

export const NEGATIVE_KINDS = ['uniform', 'degree', 'mixed'] as const;

export interface EdgeBatchOptions {
  /** Edges with their negatives. */
  readonly batchSize: number;
  readonly seed?: number;
  /** With `false`, edges come by family, then forward relations before backward ones, then by node. */
  readonly shuffle?: boolean;
  /** Unless given, `uniform` if the targets are directed, and otherwise `mixed`. */
  readonly negatives?: (typeof NEGATIVE_KINDS)[number];
  /** For mixed negatives: the share drawn by degree, a quarter unless given. */
  readonly degreeShare?: number;
  /** For the softmax loss: how many nodes are drawn as candidates, besides the batch's own. Without it, all are. */
  readonly candidates?: number;
  /** Names. All of them unless given. */
  readonly families?: readonly string[];
  readonly from?: Cursor;
  /** The epoch to stop before. 1 unless given; `Infinity` never stops. */
  readonly epochs?: number;
}

export const DEFAULT_DEGREE_SHARE = 0.25;

type Selection = Pick<EdgeBatchOptions, 'families'>;
type NegativeOptions = Pick<EdgeBatchOptions, 'families' | 'negatives' | 'degreeShare'>;

/** The selected families that are targets, or all of them if none is. */
export function targetsOf(graph: Graph, { families }: Selection): Family[] {
  const scored = graph.families.filter(({ name }) => families?.includes(name) ?? true);
  return scored.some(({ target }) => target) ? scored.filter(({ target }) => target) : scored;
}

/** The kind of training negatives, and the share of them that is drawn by degree. */
export function negativesOf(
  graph: Graph,
  options: NegativeOptions,
): Required<Omit<NegativeOptions, 'families'>> {
  // Negatives drawn by degree hide how common a node is, which ranking directed edges needs to know.
  const usual = targetsOf(graph, options).some(({ symmetric }) => symmetric) ? 'mixed' : 'uniform';
  const { negatives = usual, degreeShare = DEFAULT_DEGREE_SHARE } = options;
  return { negatives, degreeShare: { uniform: 0, degree: 1, mixed: degreeShare }[negatives] };
}

function trainedRelations(graph: Graph, { families }: Selection): number[] {
  return relationsWhere(graph, ({ name }) => families?.includes(name) ?? true).filter((relation) =>
    hasRoomForNegatives(graph, relation),
  );
}

export function edgesPerEpoch(graph: Graph, selection: Selection): number {
  return sum(trainedRelations(graph, selection).map((r) => graph.edges.train[r].rows.length));
}

export function edgeBatchesPerEpoch(graph: Graph, options: Selection & { batchSize: number }): number {
  if (!(options.batchSize >= 2)) throw new RangeError('A batch must have room for an edge and its negative.');
  return Math.ceil(edgesPerEpoch(graph, options) / Math.floor(options.batchSize / 2));
}

/** Each training edge once an epoch, with a fresh negative. Batches differ in size by one edge at most. */
export function edgeBatches(graph: Graph, options: EdgeBatchOptions): Observable<EdgeBatch> {
  const { seed = 0, shuffle = true, epochs = 1 } = options;
  const { degreeShare } = negativesOf(graph, options);
  const [edgeCount, batchCount] = [edgesPerEpoch(graph, options), edgeBatchesPerEpoch(graph, options)];
  declareSource(graph.identity);
  const candidatesOf = options.candidates ? candidateSampler(graph, options.candidates) : undefined;
  let trained: { relation: number; edges: Edges; index: RelationIndex }[];

  /** `chosen` rises, and counts through the trained relations' edges. */
  function batchOf(chosen: Uint32Array, draws: Draws, next: Cursor): EdgeBatch {
    const samples = 2 * chosen.length;
    const [relations, rows, columns] = [0, 1, 2].map(() => new Int32Array(samples));
    const sampler = new NegativeSampler(draws, true);
    let [at, first] = [0, 0];
    for (const { relation, edges, index } of trained) {
      for (; at < samples && chosen[at >> 1] < first + edges.rows.length; at += 2) {
        const edge = chosen[at >> 1];
        relations[at] = relations[at + 1] = relation;
        rows[at] = edges.rows[edge - first];
        columns[at] = edges.columns[edge - first];
        const byDegree = draws.startAt(edge).float() < degreeShare;
        // Directed edges are also judged by ranking, where one end is given.
        const keepsAnEnd = byDegree || (index.isDirected && draws.float() < 0.5);
        let isFound = keepsAnEnd && sampler.corrupt(index, rows[at], columns[at], byDegree);
        while (!isFound) isFound = sampler.uniform(index);
        rows[at + 1] = sampler.row;
        columns[at + 1] = sampler.column;
      }
      first += edges.rows.length;
    }
    return { relations, rows, columns, samples, next };
  }

  function* batches(): Generator<EdgeBatch> {
    let { epoch, position } = options.from ?? { epoch: 0, position: 0 };
    if (position > 0 && position >= edgeCount)
      throw new RangeError('The cursor is past the end of the data.');
    trained ??= trainedRelations(graph, options).map((relation) => ({
      relation,
      edges: graph.edges.train[relation],
      index: new RelationIndex(graph, relation, ['train']),
    }));
    for (; edgeCount > 0 && epoch < epochs; epoch++, position = 0) {
      const order = shuffle
        ? permutation(edgeCount, new Draws(seed, 'edges', epoch).startAt(0))
        : new Uint32Array(edgeCount).map((_, edge) => edge);
      const draws = new Draws(seed, 'negatives', epoch);
      while (position < edgeCount) {
        const end = Math.ceil(
          ((Math.floor((position * batchCount) / edgeCount) + 1) * edgeCount) / batchCount,
        );
        const next = end < edgeCount ? { epoch, position: end } : { epoch: epoch + 1, position: 0 };
        const batch = batchOf(order.subarray(position, end).sort(), draws, next);
        yield candidatesOf
          ? {
              ...batch,
              candidates: candidatesOf(batch, new Draws(seed, 'candidates', epoch).startAt(position)),
            }
          : batch;
        position = end;
      }
    }
  }
  return fromPull(() => inBursts(batches()));
}

/** The graph's training edges. */
export function edgeDataset(
  graph: Graph,
  options: Omit<EdgeBatchOptions, 'seed' | 'from' | 'epochs'>,
): Dataset<EdgeBatch> {
  return defineDataset({
    rows: edgesPerEpoch(graph, options),
    batchesPerEpoch: edgeBatchesPerEpoch(graph, options),
    identity: graph.identity,
    batches: (from, order) =>
      edgeBatches(graph, {
        ...options,
        ...order,
        from,
        shuffle: order.seed !== undefined && options.shuffle,
      }),
    slice: sliceEdges,
  });
}
