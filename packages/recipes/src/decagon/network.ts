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
/** Over the root of the mean degree: the fewer edges a vector has, the sooner it learns them by heart. */
const N3 = { softmax: 0.1, pairs: 0.06 };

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

function statisticsFor(graph: Graph, targets: readonly Family[]): Config['statistics'] {
  return STATISTICS.filter(
    (name) => name !== 'relations' || targets.every((family) => sharesPairs(graph, family)),
  );
}

export function networkFor(graph: Graph, given: Given): Config {
  const {
    input_width: inputWidth,
    embedding_width: embeddingWidth,
    degree_prior: degreePrior,
    ...named
  } = given;
  const common = { ...named, inputWidth, embeddingWidth, degreePrior };
  const targets = targetsOf(graph, given);
  const isDirected = targets.every(({ symmetric }) => !symmetric);
  const meanDegree = Math.max(1, (2 * edgeCount(graph, targets)) / nodeCount(graph, targets));
  const isPlain = relationsWhere(graph, (family) => targets.includes(family)).length === targets.length;
  const isSparse = isPlain && !isDirected && meanDegree < LEAST_MEAN_DEGREE;
  const convolves = given.features || inputWidth !== undefined || (isSparse && embeddingWidth === undefined);
  const { widths = convolves ? DEFAULT_DECAGON.widths : [] } = given;

  if (widths.length > 0) {
    const { loss = DEFAULT_DECAGON.loss, dropout = DEFAULT_DECAGON.dropout } = given;
    // Layers that are named make the paper's network, with nothing added to it.
    if (given.widths || loss === 'softmax') return { ...common, widths, loss, dropout };
    // The convolution sees the very edges that it trains on, and a decoder with weights would learn to spot them.
    const decoders = targets.flatMap(({ name, symmetric }) =>
      isSparse && symmetric ? [[name, 'inner_product'] as const] : [],
    );
    return {
      ...{ ...common, widths, loss, dropout },
      decoders: { ...Object.fromEntries(decoders), ...given.decoders },
      statistics: given.statistics ?? statisticsFor(graph, targets),
    };
  }

  const ranks = isDirected && !degreePrior && !given.statistics?.length;
  const { loss = ranks ? 'softmax' : 'cross_entropy', dropout = 0 } = given;
  const kind = loss === 'softmax' ? 'softmax' : 'pairs';
  const scored = graph.families.filter(({ name }) => given.families?.includes(name) ?? true);
  const room = 2 ** Math.floor(Math.log2(MOST_EMBEDDING_VALUES / nodeCount(graph, scored)));
  const decoders = scored.map(({ name, symmetric }) => [name, symmetric ? 'distmult' : 'complex'] as const);
  return {
    ...{ ...common, widths, loss, dropout },
    embeddingWidth: embeddingWidth ?? clamp(room, WIDTHS.least, WIDTHS[kind]),
    decoders: { ...Object.fromEntries(decoders), ...given.decoders },
    statistics: given.statistics ?? (kind === 'pairs' ? statisticsFor(graph, targets) : undefined),
    n3: given.n3 ?? Number((N3[kind] / Math.sqrt(meanDegree)).toPrecision(1)),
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
