// What a Decagon network is made of, given its settings and its graph.
import { type DecoderKind, type EdgeGroup, type Graph, UserError } from '@millrace/core';
import { canTellDirection, sum } from '@millrace/core/internal';
import type * as tf from '@tensorflow/tfjs';
import { requireAtMost, sizeOf } from '../weights.js';

/** With Adam's state, the gradients and a checkpoint's copies, this many take about 8 GB. */
const MOST_PARAMETERS = 200_000_000;

export const LINK_LOSSES = ['cross_entropy', 'hinge'] as const;

/** Both are [edges, 2]: an edge's logit and its negative's, and the targets 1 and 0. Returns a mean. */
export type LinkLoss = (logits: tf.Tensor2D, targets: tf.Tensor2D) => tf.Scalar;

export interface DecagonConfig {
  /** Of each layer. All but the last have a ReLU. */
  readonly widths: readonly number[];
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
  /** Each layer's groups: those whose messages can reach a scored family. */
  readonly layers: readonly (readonly EdgeGroup[])[];
  /** Initial values are uniform within `bound` of 0. */
  readonly parameters: ReadonlyMap<string, { shape: number[]; bound: number }>;
}

export const NAMES = {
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
  return families.flatMap(({ name, symmetric, decoder: own }, index) => {
    if (config.families && !config.families.includes(name)) return [];
    const decoder = chosen.get(name) ?? own;
    if (!symmetric && !canTellDirection(decoder))
      throw new UserError(
        `model.decoders.${name} cannot be ${decoder}: the family is directed. Use bilinear or dedicom.`,
      );
    const first = relations.findIndex(({ family }) => family === index);
    return {
      index,
      decoder,
      first,
      count: relations.findLastIndex(({ family }) => family === index) + 1 - first,
    };
  });
}

export function blueprintOf(graph: Graph, groups: readonly EdgeGroup[], config: DecagonConfig): Blueprint {
  const { widths, inputWidth } = config;
  if (config.features && !graph.types.some((type) => type.features))
    throw new UserError(
      'model.features is on, but the graph has no features. Convert it with a file of them.',
    );
  const families = scoredFamilies(graph, config);
  const layers: EdgeGroup[][] = [];
  let needed = families.flatMap(({ index }) => [
    graph.families[index].rowType,
    graph.families[index].columnType,
  ]);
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
  const width = widths[widths.length - 1];
  for (const { index, decoder, count } of families) {
    const { name } = graph.families[index];
    if (decoder === 'distmult' || decoder === 'dedicom')
      glorot(NAMES.diagonals(name), [count, width], width + 1);
    if (canTellDirection(decoder))
      glorot(NAMES.matrices(name), [decoder === 'dedicom' ? 1 : count, width, width]);
  }

  const size = sum([...parameters.values()].map(({ shape }) => sizeOf(shape)));
  requireAtMost(
    MOST_PARAMETERS,
    size,
    'Share its inputs among the relations with model.input_width=64, or narrow model.widths.',
  );
  return { families, layers, parameters };
}
