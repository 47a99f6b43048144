// Filtered ranking, as for knowledge graphs: each end of an edge is ranked against every node that does not make
// another known edge. A tie takes the middle of its ranks.
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Edges, Graph } from '@millrace/core';
import { SPLITS, sum } from '@millrace/core/internal';
import type { Decagon, Embeddings } from '@millrace/models';
import { valuesOf } from '@millrace/tensor/internal';
import type { Trial } from './trial.js';

export type Side = 'rows' | 'columns';
export type RankMetrics = Record<'mrr' | `hits_at_${1 | 3 | 10}`, number>;

const SCORES_AT_ONCE = 2 ** 22;
const LEAST_NODES_AT_ONCE = 8;
/**
 * An edge costs a score for every node, so ranking all of them is quadratic. Past this many scores an evenly spaced
 * sample is ranked, which is never smaller than `LEAST_EDGES`.
 */
const MOST_SCORES = 1e9;
const LEAST_EDGES = 1000;

/** Each node with its logits against every node at the relation's other end. */
export async function* logitRows(
  model: Decagon,
  embeddings: Embeddings,
  relation: number,
  nodes: Int32Array,
  side: Side,
): AsyncGenerator<Float32Array> {
  const mostNodes = Math.max(...[...embeddings.values()].map(({ shape }) => shape[0]));
  // Each product reads all the embeddings, so it pays only for several nodes.
  const step = Math.max(LEAST_NODES_AT_ONCE, Math.ceil(SCORES_AT_ONCE / mostNodes));
  for (let first = 0; first < nodes.length; first += step) {
    const some = nodes.subarray(first, first + step);
    const logits = await valuesOf(() => model.logitsWithAll(embeddings, relation, some, side));
    const width = logits.length / some.length;
    for (let at = 0; at < logits.length; at += width) yield logits.subarray(at, at + width);
  }
}

/** Twice the number of places that a rival's score puts `own` down. A NaN counts against the model. */
const halfPlaces = (rival: number, own: number): number => Number(!(rival < own)) + Number(!(rival <= own));

/** `scores` are every node's. `known` are no rivals, and must hold `truth`. */
export function filteredRank(scores: Float32Array, truth: number, known: Iterable<number>): number {
  const own = scores[truth];
  let halves = 0;
  for (let node = 0; node < scores.length; node++) halves += halfPlaces(scores[node], own);
  for (const node of known) halves -= halfPlaces(scores[node], own);
  return 1 + halves / 2;
}

/** `filteredRank` for scores that are degrees, by counting the nodes of each degree once. */
function rankByDegree(degrees: Int32Array): (truth: number, known: Iterable<number>) => number {
  const atLeast = new Int32Array(degrees.reduce((most, degree) => Math.max(most, degree)) + 2);
  for (const degree of degrees) atLeast[degree]++;
  for (let degree = atLeast.length - 2; degree >= 0; degree--) atLeast[degree] += atLeast[degree + 1];
  return (truth, known) => {
    const own = degrees[truth];
    let halves = atLeast[own] + atLeast[own + 1];
    for (const node of known) halves -= halfPlaces(degrees[node], own);
    return 1 + halves / 2;
  };
}

const OTHER_SIDE = { rows: 'columns', columns: 'rows' } as const;

/** For each of `nodes`, the other ends of its edges in any split. */
function neighboursOf(
  graph: Graph,
  relation: number,
  nodes: Int32Array,
  side: Side,
): Map<number, Set<number>> {
  const neighbours = new Map(Array.from(nodes, (node) => [node, new Set<number>()]));
  for (const split of SPLITS) {
    const edges = graph.edges[split][relation];
    edges[side].forEach((node, i) => neighbours.get(node)?.add(edges[OTHER_SIDE[side]][i]));
  }
  return neighbours;
}

/** Each trial's part of all their edges, or of a sample that is spaced evenly across them. */
export function edgesToRank(trials: readonly Trial[], mostScores = MOST_SCORES): Edges[] {
  const all = sum(trials.map(({ edges }) => edges));
  const scores = sum(
    trials.map(({ edges, index }) => edges * (index.rows.degrees.length + index.columns.degrees.length)),
  );
  const share = Math.min(1, Math.max(mostScores / scores, LEAST_EDGES / all));
  let before = 0;
  return trials.map(({ edges, links }) => {
    const isTaken = (_: number, i: number): boolean =>
      Math.floor((before + i + 1) * share) > Math.floor((before + i) * share);
    const [rows, columns] = [links.rows, links.columns].map((ends) =>
      ends.subarray(0, edges).filter(isTaken),
    );
    before += edges;
    return { rows, columns };
  });
}

export interface RankingOptions {
  readonly signal?: AbortSignal;
  /** Called now and then while edges are ranked, with how many of their ends are done. */
  readonly onRanking?: (done: number, total: number) => void;
}

/** Two ranks for each of the `chosen` edges. The trials are of directed relations. */
export async function rankEdges(
  model: Decagon,
  embeddings: Embeddings,
  trials: readonly Trial[],
  { signal, onRanking }: RankingOptions,
  chosen = edgesToRank(trials),
): Promise<{ model: number[]; baseline: number[] }> {
  const total = 2 * sum(chosen.map(({ rows }) => rows.length));
  const ranks = { model: [] as number[], baseline: [] as number[] };
  let scoresSinceTurn = 0;
  for (const [i, { index, relation }] of trials.entries()) {
    for (const side of chosen[i].rows.length > 0 ? (['rows', 'columns'] as const) : []) {
      const [givens, truths] = [chosen[i][side], chosen[i][OTHER_SIDE[side]]];
      const neighbours = neighboursOf(model.graph, relation, givens, side);
      const baselineRank = rankByDegree(index[OTHER_SIDE[side]].degrees);
      let edge = 0;
      for await (const logits of logitRows(model, embeddings, relation, givens, side)) {
        const [given, truth] = [givens[edge], truths[edge++]];
        const known = neighbours.get(given) as Set<number>;
        ranks.model.push(filteredRank(logits, truth, known));
        // With a degree of 0 at the given end, every product of degrees ties.
        const isTie = index[side].degrees[given] === 0;
        ranks.baseline.push(isTie ? 1 + (logits.length - known.size) / 2 : baselineRank(truth, known));
        if ((scoresSinceTurn += logits.length) < SCORES_AT_ONCE) continue;
        scoresSinceTurn = 0;
        onRanking?.(ranks.model.length, total);
        await nextTurn();
        signal?.throwIfAborted();
      }
    }
  }
  return ranks;
}

export function rankMetrics(ranks: readonly number[]): RankMetrics {
  const hits = (k: number): number => ranks.filter((rank) => rank <= k).length / ranks.length;
  return {
    mrr: sum(ranks.map((rank) => 1 / rank)) / ranks.length,
    hits_at_1: hits(1),
    hits_at_3: hits(3),
    hits_at_10: hits(10),
  };
}
