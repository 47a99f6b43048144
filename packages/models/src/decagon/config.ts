// What a Decagon network is made of, given its settings and its graph.
import { type DecoderKind, type EdgeGroup, type Graph, UserError } from '@millrace/core';
import { canTellDirection, isUndirected, sum } from '@millrace/core/internal';
import type * as tf from '@tensorflow/tfjs';
import { requireAtMost, sizeOf } from '../weights.js';
import { type Statistic, STATISTICS_WIDTH } from './statistics.js';

/** With Adam's state, the gradients and a checkpoint's copies, this many take about 8 GB. */
const MOST_PARAMETERS = 200_000_000;

/** Small, so that a node with few edges keeps little of its random start. */
const EMBEDDING_BOUND = 0.02;
const STATISTICS_HIDDEN = 32;

export const LINK_LOSSES = ['cross_entropy', 'hinge', 'softmax'] as const;

/** Both are [edges, 2]: an edge's logit and its negative's, and the targets 1 and 0. Returns a mean. */
export type LinkLoss = (logits: tf.Tensor2D, targets: tf.Tensor2D) => tf.Scalar;

export interface DecagonConfig {
  /** Of each layer of the convolution, which may have none. All but the last have a ReLU. */
  readonly widths: readonly number[];
  /** If given, each node has a learnt vector of this width, which follows the convolution's in its embedding. */
  readonly embeddingWidth?: number;
  readonly dropout: number;
  /** Node types that have features start from them, and not from the identity. */
  readonly features: boolean;
  /** If given, inputs first go through one learned table of this width, which all relations share. */
  readonly inputWidth?: number;
  /** The names of the families that are scored, all unless given. The others only carry messages. */
  readonly families?: readonly string[];
  /** By a family's name, in place of the graph's own choice. */
  readonly decoders: Readonly<Record<string, DecoderKind>>;
  /** Adds what the ends' degrees say to every logit, so that the network learns only the rest. */
  readonly degreePrior: boolean;
  /** Counts from the training edges, of which a small network makes a logit that is added to the decoder's. */
  readonly statistics?: readonly Statistic[];
  /** The weight of the N3 penalty in the training loss. */
  readonly n3?: number;
  readonly loss: (typeof LINK_LOSSES)[number] | LinkLoss;
  /** The hinge's. */
  readonly margin: number;
}

export const DEFAULT_DECAGON: DecagonConfig = {
  widths: [64, 32],
  dropout: 0.1,
  features: false,
  decoders: {},
  degreePrior: false,
  loss: 'cross_entropy',
  margin: 0.1,
};

export interface ScoredFamily {
  /** A place in `Graph.families`. */
  readonly index: number;
  readonly decoder: DecoderKind;
  /** Its relations' numbers. */
  readonly first: number;
  readonly count: number;
}

export interface Blueprint {
  readonly families: readonly ScoredFamily[];
  /** The node types that they join. */
  readonly types: readonly number[];
  /** Each layer's groups: those whose messages can reach a scored family. */
  readonly layers: readonly (readonly EdgeGroup[])[];
  /** Initial values are uniform within `bound` of 0. */
  readonly parameters: ReadonlyMap<string, { shape: number[]; bound: number }>;
}

export const NAMES = {
  embeddings: (type: string) => `embeddings.${type}`,
  statistics: (family: string, layer: number, part: 'weight' | 'bias') =>
    `statistics.${family}.${layer}.${part}`,
  table: (type: string) => `inputs.${type}.table`,
  weight: (layer: number, group: EdgeGroup) => `layers.${layer}.${group.name}.weight`,
  diagonals: (family: string) => `decoders.${family}.diagonals`,
  matrices: (family: string) => `decoders.${family}.matrices`,
};

function scoredFamilies({ families, relations }: Graph, config: DecagonConfig): ScoredFamily[] {
  const names = families.map(({ name }) => name);
  const unknown = [...(config.families ?? []), ...Object.keys(config.decoders)].find(
    (name) => !names.includes(name),
  );
  if (unknown !== undefined)
    throw new UserError(`The settings name the family ${unknown}, but this graph's are ${names.join(', ')}.`);
  const chosen = new Map(Object.entries(config.decoders));
  return families.flatMap((family, index) => {
    const { name, symmetric, decoder: own } = family;
    if (config.families && !config.families.includes(name)) return [];
    const decoder = chosen.get(name) ?? own;
    if (!symmetric && !canTellDirection(decoder))
      throw new UserError(
        `model.decoders.${name} cannot be ${decoder}: the family is directed. Use bilinear, dedicom or complex.`,
      );
    const first = relations.findIndex(({ family }) => family === index);
    return {
      index,
      // The mean of ComplEx's scores for a pair's two orders is DistMult's.
      decoder: decoder === 'complex' && isUndirected(family) ? 'distmult' : decoder,
      first,
      count: relations.findLastIndex(({ family }) => family === index) + 1 - first,
    };
  });
}

export const widthOf = ({ widths, embeddingWidth = 0 }: DecagonConfig): number =>
  (widths.at(-1) ?? 0) + embeddingWidth;

function requireCoherent(config: DecagonConfig, families: readonly ScoredFamily[]): void {
  const { widths, features, inputWidth, loss, degreePrior, statistics = [] } = config;
  if (widthOf(config) === 0)
    throw new UserError('With no model.widths, the network needs a model.embedding_width.');
  if (widths.length === 0 && (features || inputWidth))
    throw new UserError(
      `model.${features ? 'features' : 'input_width'} is for the convolution, and model.widths is empty. Give it layers, such as [64,32].`,
    );
  if (loss === 'softmax' && (degreePrior || statistics.length > 0))
    throw new UserError(
      `model.${degreePrior ? 'degree_prior' : 'statistics'} cannot be used with the softmax loss. Set model.loss=cross_entropy.`,
    );
  if (widthOf(config) % 2 === 1 && families.some(({ decoder }) => decoder === 'complex'))
    throw new UserError(
      `The complex decoder needs embeddings of an even width, and these are ${widthOf(config)} wide.`,
    );
}

export function blueprintOf(graph: Graph, groups: readonly EdgeGroup[], config: DecagonConfig): Blueprint {
  const { widths, inputWidth, embeddingWidth } = config;
  if (config.features && !graph.types.some((type) => type.features))
    throw new UserError(
      'model.features is on, but the graph has no features. Convert it with a file of them.',
    );
  const families = scoredFamilies(graph, config);
  requireCoherent(config, families);
  const layers: EdgeGroup[][] = [];
  let needed = families.flatMap(({ index }) => [
    graph.families[index].rowType,
    graph.families[index].columnType,
  ]);
  const types = [...new Set(needed)];
  while (layers.length < widths.length) {
    layers.unshift(groups.filter(({ targetType }) => needed.includes(targetType)));
    needed = layers[0].map(({ sourceType }) => sourceType);
  }

  const parameters = new Map<string, { shape: number[]; bound: number }>();
  function glorot(name: string, shape: number[], fans = sum(shape.slice(-2))): void {
    parameters.set(name, { shape, bound: Math.sqrt(6 / fans) });
  }
  const rawWidths = graph.types.map(
    ({ ids, features }) => ((config.features && features?.names) || ids).length,
  );
  for (const type of inputWidth ? new Set(needed) : [])
    glorot(NAMES.table(graph.types[type].name), [1, rawWidths[type], inputWidth ?? 0]);
  for (const [layer, used] of layers.entries()) {
    for (const group of used) {
      const fanIn = layer > 0 ? widths[layer - 1] : (inputWidth ?? rawWidths[group.sourceType]);
      glorot(NAMES.weight(layer, group), [group.relations, fanIn, widths[layer]]);
    }
  }
  for (const { name, ids } of embeddingWidth ? types.map((type) => graph.types[type]) : [])
    parameters.set(NAMES.embeddings(name), {
      shape: [ids.length, embeddingWidth ?? 0],
      bound: EMBEDDING_BOUND,
    });
  const width = widthOf(config);
  for (const { index, decoder, count } of families) {
    const { name } = graph.families[index];
    if (decoder !== 'inner_product' && decoder !== 'bilinear')
      glorot(NAMES.diagonals(name), [count, width], width + 1);
    if (decoder === 'bilinear' || decoder === 'dedicom')
      glorot(NAMES.matrices(name), [decoder === 'dedicom' ? 1 : count, width, width]);
    if (!config.statistics?.length) continue;
    glorot(NAMES.statistics(name, 0, 'weight'), [STATISTICS_HIDDEN, STATISTICS_WIDTH]);
    glorot(NAMES.statistics(name, 0, 'bias'), [STATISTICS_HIDDEN]);
    parameters.set(NAMES.statistics(name, 1, 'weight'), { shape: [1, STATISTICS_HIDDEN], bound: 0 });
    parameters.set(NAMES.statistics(name, 1, 'bias'), { shape: [1], bound: 0 });
  }

  const size = sum([...parameters.values()].map(({ shape }) => sizeOf(shape)));
  requireAtMost(
    MOST_PARAMETERS,
    size,
    widths.length > 0
      ? 'Share its inputs among the relations with model.input_width=64, or narrow model.widths.'
      : 'Narrow model.embedding_width.',
  );
  return { families, types, layers, parameters };
}
