// A split's edges with their fixed negatives, and how the model and the baseline do on them.
import type { Edges, Graph, Links, Split } from '@millrace/core';
import { joinEdges, SPLITS, sum } from '@millrace/core/internal';
import { fixedNegatives, keptRows, RelationIndex, type Stretches } from '@millrace/features/internal';
import { type Separation, separationOf } from './separation.js';

/** One relation's edges, then its uniform negatives, then its degree-matched ones. */
export interface Trial {
  readonly relation: number;
  readonly index: RelationIndex;
  readonly links: Links;
  readonly edges: number;
  readonly uniform: number;
  /** The degree-matched negatives' share of the loss on negatives. */
  readonly degreeShare: number;
}

export interface Outcome {
  readonly loss: number;
  readonly uniform: Separation;
  /** Absent if every pair that could be drawn is an edge. */
  readonly matched?: Separation;
}

export function everyNth({ rows, columns }: Edges, stride: number): Edges {
  const isTaken = (_: number, i: number): boolean => i % stride === 0;
  return stride > 1 ? { rows: rows.filter(isTaken), columns: columns.filter(isTaken) } : { rows, columns };
}

/** The edges to score: the graph's, but for some of one split's, which are named by their places in it. */
export function edgesWithout({ edges }: Graph, split: Split | 'all', leftOut: Stretches): Graph['edges'] {
  if (split === 'all' || leftOut.length === 0) return edges;
  const keptIn = keptRows(leftOut);
  let start = 0;
  const scored = edges[split].map(({ rows, columns }) => {
    const kept = keptIn(start, (start += rows.length));
    return { rows: kept.map((edge) => rows[edge]), columns: kept.map((edge) => columns[edge]) };
  });
  return { ...edges, [split]: scored };
}

/**
 * `undefined` for a relation that has no edges in the split, or no negatives. An edge that is not among those
 * `scored` is still no negative.
 */
export function trialOf(
  graph: Graph,
  relation: number,
  split: Split | 'all',
  degreeShare: number,
  stride = 1,
  scored = graph.edges,
): Trial | undefined {
  const index = new RelationIndex(graph, relation, SPLITS);
  const parts = (split === 'all' ? SPLITS : [split]).map((name) => {
    const edges = everyNth(scored[name][relation], stride);
    return { edges, ...fixedNegatives(index, edges, relation, name) };
  });
  const lists = (['edges', 'uniform', 'degreeMatched'] as const).map((kind) =>
    parts.map((part) => part[kind]),
  );
  const [edges, uniform] = lists.map((list) => sum(list.map(({ rows }) => rows.length)));
  if (edges === 0 || uniform === 0) return undefined;
  return {
    relation,
    index,
    edges,
    uniform,
    degreeShare,
    links: joinEdges(lists.flat().map((list) => [relation, list])),
  };
}

/** Edges weigh a half and negatives a half, whatever their numbers. */
export function weightAt({ edges, uniform, links, degreeShare }: Trial, place: number): number {
  const matched = links.rows.length - edges - uniform;
  if (place < edges) return 0.5 / edges;
  return place < edges + uniform
    ? (matched > 0 ? 1 - degreeShare : 1) / 2 / uniform
    : degreeShare / 2 / matched;
}

const softplus = (x: number): number => Math.max(x, 0) + Math.log1p(Math.exp(-Math.abs(x)));

/** `logitOf` is for scores that rank but are not logits. */
export function outcomeOf(trial: Trial, scores: Float32Array, logitOf = (score: number) => score): Outcome {
  const { edges, uniform } = trial;
  let loss = 0;
  for (let i = 0; i < scores.length; i++)
    loss += weightAt(trial, i) * softplus((i < edges ? -1 : 1) * logitOf(scores[i]));
  const [positives, matched] = [scores.subarray(0, edges), scores.subarray(edges + uniform)];
  return {
    loss,
    uniform: separationOf(positives, scores.subarray(edges, edges + uniform)),
    matched: matched.length > 0 ? separationOf(positives, matched) : undefined,
  };
}

export type LinkMetrics = Record<'loss' | `${'auroc' | 'auprc' | 'ap50'}${'' | '_degree_matched'}`, number>;

/** Plain means over the relations. */
export function meanMetrics(outcomes: readonly Outcome[]): LinkMetrics {
  function mean(valueOf: (outcome: Outcome) => number | undefined): number {
    const values = outcomes.flatMap((outcome) => valueOf(outcome) ?? []);
    return sum(values) / values.length;
  }
  return {
    loss: mean(({ loss }) => loss),
    auroc: mean(({ uniform }) => uniform.auroc),
    auprc: mean(({ uniform }) => uniform.auprc),
    ap50: mean(({ uniform }) => uniform.ap50),
    auroc_degree_matched: mean(({ matched }) => matched?.auroc),
    auprc_degree_matched: mean(({ matched }) => matched?.auprc),
    ap50_degree_matched: mean(({ matched }) => matched?.ap50),
  };
}
