// Chooses the network for a graph, wherever the settings leave it open.
import type { Family, Graph } from '@millrace/core';
import { relationsWhere, sum } from '@millrace/core/internal';
import { targetsOf } from '@millrace/features/internal';
import type { Decagon } from '@millrace/models';
import { DEFAULT_DECAGON, PairCounts, STATISTICS } from '@millrace/models/internal';
import { clamp } from '../settings/auto.js';
import type { DecagonSettings } from './settings.js';

type Given = DecagonSettings['model'];
type Config = Decagon['config'];

/** With fewer edges at a node, its neighbours say more than a vector of its own can learn. */
const LEAST_MEAN_DEGREE = 16;
/** Every step updates all the learnt vectors, so a very large graph gets narrower ones. */
const MOST_EMBEDDING_VALUES = 2 ** 25;
const WIDTHS = { softmax: 128, pairs: 32, least: 16 };
const [SOFTMAX_N3, PAIR_N3] = [0.05, 0.025];

function edgeCount(graph: Graph, families: readonly Family[]): number {
  return sum(
    relationsWhere(graph, (family) => families.includes(family)).map((r) => graph.edges.train[r].rows.length),
  );
}

function nodeCount({ types }: Graph, families: readonly Family[]): number {
  const joined = new Set(families.flatMap(({ rowType, columnType }) => [rowType, columnType]));
  return sum([...joined].map((type) => types[type].ids.length));
}

/**
 * Whether a family's relations pile up on the same pairs, and validation edges fall on them as training edges do. They
 * do not if whole pairs were held out, and then counting a pair's relations would mislead.
 */
function sharesPairs(graph: Graph, family: Family): boolean {
  const relations = relationsWhere(graph, (other) => other === family);
  if (relations.length < 2) return false;
  const counts = new PairCounts(graph, graph.families.indexOf(family));
  function shareAbove(own: number, split: 'train' | 'val'): number {
    let [shared, all] = [0, 0];
    for (const { rows, columns } of relations.map((r) => graph.edges[split][r])) {
      for (let i = 0; i < rows.length; i++) shared += Number(counts.of(rows[i], columns[i]) > own);
      all += rows.length;
    }
    return shared / all;
  }
  const trained = shareAbove(1, 'train');
  return trained > 0.1 && shareAbove(0, 'val') > 0.8 * trained;
}

export function networkFor(graph: Graph, given: Given): Config {
  const scored = graph.families.filter(({ name }) => given.families?.includes(name) ?? true);
  const targets = targetsOf(graph, given);
  const isDirected = targets.every(({ symmetric }) => !symmetric);
  const meanDegree = (2 * edgeCount(graph, targets)) / nodeCount(graph, targets);
  const suitsVectors = given.embedding_width !== undefined || isDirected || meanDegree >= LEAST_MEAN_DEGREE;
  const convolves = given.features || given.input_width !== undefined || !suitsVectors;
  const { widths = convolves ? DEFAULT_DECAGON.widths : [], features, families, decoders, margin } = given;
  const isVectors = widths.length === 0;
  const ranks = isVectors && isDirected && !given.degree_prior && !given.statistics?.length;
  const { loss = ranks ? 'softmax' : 'cross_entropy', dropout = isVectors ? 0 : DEFAULT_DECAGON.dropout } =
    given;
  // Layers that are named make the paper's network, with nothing added to it.
  const counts = loss !== 'softmax' && (isVectors || given.widths === undefined);
  const usual = (): Config['statistics'] =>
    STATISTICS.filter(
      (name) => name !== 'relations' || targets.every((family) => sharesPairs(graph, family)),
    );
  const common = {
    ...{
      widths,
      features,
      families,
      margin,
      loss,
      dropout,
      inputWidth: given.input_width,
      degreePrior: given.degree_prior,
    },
    statistics: given.statistics ?? (counts ? usual() : undefined),
  };
  if (!isVectors) return { ...common, decoders, n3: given.n3, embeddingWidth: given.embedding_width };

  const room = 2 ** Math.floor(Math.log2(MOST_EMBEDDING_VALUES / nodeCount(graph, scored)));
  // The fewer edges a vector has, the sooner it learns them by heart.
  const usualN3 = loss === 'softmax' ? SOFTMAX_N3 : Number((PAIR_N3 / Math.sqrt(meanDegree)).toPrecision(1));
  const usualDecoders = scored.map(
    ({ name, symmetric }) => [name, symmetric ? 'distmult' : 'complex'] as const,
  );
  return {
    ...common,
    embeddingWidth:
      given.embedding_width ?? clamp(room, WIDTHS.least, loss === 'softmax' ? WIDTHS.softmax : WIDTHS.pairs),
    decoders: { ...Object.fromEntries(usualDecoders), ...decoders },
    n3: given.n3 ?? usualN3,
  };
}

/** The settings with what was chosen, as a run records them. */
export function settingsOf(config: Config, given: Given): Given {
  const { widths, embeddingWidth, decoders, statistics, dropout, n3, loss } = config;
  return {
    ...given,
    ...{ widths: [...widths], embedding_width: embeddingWidth, decoders, dropout, n3 },
    ...{ statistics: statistics && [...statistics], loss: loss as Given['loss'] },
  };
}
