// Scores a split relation by relation, always beside the baseline on the same negatives.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { type Ranks, type Split, UserError } from '@millrace/core';
import { ALONE, relationsWhere, sum } from '@millrace/core/internal';
import { negativesOf, type Stretches } from '@millrace/features/internal';
import type { Decagon, Embeddings } from '@millrace/models';
import { valuesOf } from '@millrace/tensor/internal';
import * as tf from '@tensorflow/tfjs';
import type { Metrics } from '@millrace/models';
import type { Evaluation } from '../report/report.js';
import { baselineOutcome } from './baseline.js';
import { calibrator, type Curve } from './calibration.js';
import { type Compared, linkCharts } from './charts.js';
import { edgesToRank, rankEdges, type RankingOptions, type RankMetrics, rankMetrics } from './ranks.js';
import {
  edgesWithout,
  type LinkMetrics,
  meanMetrics,
  type Outcome,
  outcomeOf,
  type Trial,
  trialOf,
} from './trial.js';

export const VALIDATION_METRICS = ['loss', 'auroc', 'auroc_degree_matched', 'auprc', 'ap50'] as const;
/** Keeps ranking to a small part of a run's time. */
const MOST_VALIDATION_SCORES = 5e7;

interface LossOptions {
  /** How much of the loss on negatives is on degree-matched ones. Give the share that the model trains with. */
  readonly degreeShare?: number;
  /** @internal Edges of the split that are not to be scored. */
  readonly leftOut?: Stretches;
}

export interface RelationMetrics extends LinkMetrics {
  readonly family: string;
  readonly relation: string;
  readonly label?: string;
  readonly backward?: true;
  readonly edges: number;
}

export interface GraphMetrics extends LinkMetrics, Partial<RankMetrics> {
  readonly edges: number;
  /** How many of the directed edges `mrr` and the hits are over: all, or an evenly spaced sample. */
  readonly ranked_edges?: number;
  readonly relations: number;
  /** If more than one is scored. */
  readonly by_family?: Readonly<Record<string, LinkMetrics>>;
  readonly by_relation: readonly RelationMetrics[];
}

export interface DecagonEvaluation extends Evaluation {
  readonly metrics: GraphMetrics & { readonly baseline: Readonly<GraphMetrics & Record<string, unknown>> };
}

export const usualShare = ({ graph, families }: Decagon): number =>
  negativesOf(graph, { families }).degreeShare;

/** The graph's targets, or all that the model scores if it scores none of those. */
export function headlineRelations({ graph, families }: Decagon): number[] {
  const targets = relationsWhere(graph, ({ name, target }) => target && families.includes(name));
  return targets.length > 0 ? targets : relationsWhere(graph, ({ name }) => families.includes(name));
}

export async function withEmbeddings<T>(
  model: Decagon,
  work: (embeddings: Embeddings) => T | Promise<T>,
): Promise<T> {
  const embeddings = model.embed();
  try {
    return await work(embeddings);
  } finally {
    tf.dispose([...embeddings.values()]);
  }
}

/** Lets a signal's handler run between relations. */
async function inTurns<T, R>(
  items: readonly T[],
  work: (item: T) => R | Promise<R>,
  signal?: AbortSignal,
): Promise<R[]> {
  const results: R[] = [];
  for (const item of items) {
    await nextTurn();
    signal?.throwIfAborted();
    results.push(await work(item));
  }
  return results;
}

async function modelOutcome(
  model: Decagon,
  embeddings: Embeddings,
  curves: readonly Curve[],
  trial: Trial,
): Promise<Outcome> {
  const scores = await valuesOf(() => model.logits(embeddings, trial.links));
  return outcomeOf(trial, scores, curves[model.graph.relations[trial.relation].family]);
}

function requireSome(trials: readonly unknown[], split: string): void {
  if (trials.length > 0) return;
  throw new UserError(
    `The ${split} split has no edges of the scored families, or no pairs that are not edges. Convert the graph with a larger share for it, or give it files.`,
  );
}

/**
 * For the trainer: the headline metrics on the validation split, or on about `mostEdges` of it. With `ranking`,
 * they include `mrr` and the hits for a sample of the directed edges. Processes take the relations in turn.
 */
export function linkValidator(
  model: Decagon,
  {
    degreeShare = usualShare(model),
    mostEdges = Infinity,
    leftOut = [],
    ranking = false,
  }: LossOptions & { mostEdges?: number; ranking?: boolean } = {},
): (batches?: number, signal?: AbortSignal, ranks?: Ranks) => Promise<Metrics> {
  const { graph } = model;
  const relations = headlineRelations(model);
  const edges = edgesWithout(graph, 'val', leftOut);
  const stride = Math.ceil(sum(relations.map((r) => edges.val[r].rows.length)) / mostEdges);
  const trials = relations.flatMap(
    (relation) => trialOf(graph, relation, 'val', degreeShare, stride, edges) ?? [],
  );
  requireSome(trials, 'val');
  const calibrate = calibrator(model, degreeShare);
  const directed = trials.filter(({ index }) => ranking && index.isDirected);
  const toRank = edgesToRank(directed, MOST_VALIDATION_SCORES);
  return (_batches, _signal, ranks = ALONE) =>
    withEmbeddings(model, async (embeddings) => {
      const own = <T>(all: readonly T[]): T[] => all.filter((_, i) => i % ranks.size === ranks.rank);
      const curves = await calibrate(embeddings);
      const outcomes = await inTurns(own(trials), (trial) => modelOutcome(model, embeddings, curves, trial));
      const means = meanMetrics((await ranks.all(outcomes)).flat());
      const metrics = Object.fromEntries(VALIDATION_METRICS.map((name) => [name, means[name]]));
      if (directed.length === 0) return metrics;
      const places = await rankEdges(model, embeddings, own(directed), {}, own(toRank));
      return { ...metrics, ...rankMetrics((await ranks.all(places.model)).flat()) };
    });
}

export async function evaluateDecagon(
  model: Decagon,
  split: Split | 'all',
  { degreeShare = usualShare(model), leftOut = [], signal, onRanking }: LossOptions & RankingOptions = {},
): Promise<DecagonEvaluation> {
  const { graph, families } = model;
  const familyOf = ({ relation }: Trial): (typeof graph.families)[number] =>
    graph.families[graph.relations[relation].family];
  const scored = relationsWhere(graph, ({ name }) => families.includes(name));
  const kept = edgesWithout(graph, split, leftOut);
  const trials = (
    await inTurns(scored, (relation) => trialOf(graph, relation, split, degreeShare, 1, kept) ?? [], signal)
  ).flat();
  const isHeadline = new Set(headlineRelations(model));
  requireSome(
    trials.filter(({ relation }) => isHeadline.has(relation)),
    split,
  );

  return withEmbeddings(model, async (embeddings) => {
    const curves = await calibrator(model, degreeShare)(embeddings);
    const compare = async (trial: Trial): Promise<Trial & Compared> => ({
      ...trial,
      model: await modelOutcome(model, embeddings, curves, trial),
      baseline: baselineOutcome(trial),
    });
    const all = await inTurns(trials, compare, signal);
    const headline = all.filter(({ relation }) => isHeadline.has(relation));
    const directed = headline.filter((trial) => !familyOf(trial).symmetric);
    const ranks = await rankEdges(model, embeddings, directed, { signal, onRanking });

    function metricsOf(who: keyof Compared): GraphMetrics & Record<string, unknown> {
      const mean = (some: readonly Compared[]): LinkMetrics =>
        meanMetrics(some.map((compared) => compared[who]));
      const byFamily = families.map(
        (name) => [name, all.filter((trial) => familyOf(trial).name === name)] as const,
      );
      return {
        ...mean(headline),
        ...(ranks[who].length > 0 && { ...rankMetrics(ranks[who]), ranked_edges: ranks[who].length / 2 }),
        edges: sum(headline.map(({ edges }) => edges)),
        relations: headline.length,
        ...(families.length > 1 && {
          by_family: Object.fromEntries(
            byFamily.flatMap(([name, some]) => (some.length > 0 ? [[name, mean(some)]] : [])),
          ),
        }),
        by_relation: all.map((trial) => {
          const { name, label, backward } = graph.relations[trial.relation];
          return {
            family: familyOf(trial).name,
            relation: name,
            label,
            backward: backward || undefined,
            edges: trial.edges,
            ...mean([trial]),
          };
        }),
      };
    }
    return {
      metrics: { ...metricsOf('model'), baseline: metricsOf('baseline') },
      charts: linkCharts(headline.toSorted((a, b) => a.edges - b.edges)),
    };
  });
}
