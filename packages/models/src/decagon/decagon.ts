// Decagon (Zitnik, Agrawal and Leskovec, 2018): a relational graph convolution gives every node an embedding, and
// a decoder for each family scores pairs of them. A network belongs to one graph, whose training edges it holds.
// N nodes of a type, D the last width, E pairs.
import {
  type EdgeBatch,
  type EdgeGroup,
  type Graph,
  type Links,
  type NodeType,
  type Random,
} from '@millrace/core';
import { bisect, isUndirected, sliceEdges, sliceLinks, sparseRows } from '@millrace/core/internal';
import { lookup } from '@millrace/tensor';
import {
  graphConvolution,
  type LinkDecoder,
  linkLoss,
  linkScores,
  type SparseInput,
  sumOfUnitRows,
  usedMatrices,
} from '@millrace/tensor/internal';
import * as tf from '@tensorflow/tfjs';
import { initialParameters, uniform } from '../initial.js';
import type { Model, ScoreContext, Scores } from '../model.js';
import type { Metadata } from '../weights.js';
import {
  type Blueprint,
  blueprintOf,
  type DecagonConfig,
  DEFAULT_DECAGON,
  NAMES,
  type ScoredFamily,
} from './config.js';
import { DegreePrior } from './degree-prior.js';
import { describe } from './metadata.js';

/** [N, D] by a node type's place in the graph. A type that no scored family joins has none. */
export type Embeddings = ReadonlyMap<number, tf.Tensor2D>;

function sparseInputOf({ ids, features }: NodeType): SparseInput | undefined {
  if (!features) return undefined;
  const { rows, columns, names } = features;
  return {
    byNode: sparseRows(ids.length, (entry) => rows.forEach((node, i) => entry(node, columns[i]))),
    byFeature: sparseRows(names.length, (entry) => rows.forEach((node, i) => entry(columns[i], node))),
  };
}

/** One relation that joins each node to itself: a convolution over it is a plain product of input and weights. */
function loopsOver(count: number): Parameters<typeof graphConvolution>[0] {
  const offsets = new Int32Array(count + 1).map((_, node) => node);
  const [loops, ones] = [{ offsets, columns: offsets.subarray(0, count) }, new Float32Array(count).fill(1)];
  return { relations: 1, byTarget: loops, bySource: loops, targetScales: ones, sourceScales: ones };
}

export class Decagon implements Model<EdgeBatch> {
  readonly name = 'decagon';
  readonly slice = sliceEdges;
  readonly config: DecagonConfig;
  readonly parameters: ReadonlyMap<string, tf.Variable>;
  readonly metadata: Metadata;
  /** The names of the families that it scores. */
  readonly families: readonly string[];
  private readonly blueprint: Blueprint;
  private readonly prior?: DegreePrior;
  private readonly features: (SparseInput | undefined)[];

  /** `groups` are `edgeGroups(graph)`. Starts from Glorot's uniform distribution. The caller disposes of it. */
  constructor(
    readonly graph: Graph,
    groups: readonly EdgeGroup[],
    config: Partial<DecagonConfig> = {},
    seed = 0,
  ) {
    this.config = { ...DEFAULT_DECAGON, ...config };
    this.blueprint = blueprintOf(graph, groups, this.config);
    this.families = this.blueprint.families.map(({ index }) => graph.families[index].name);
    this.metadata = describe(graph, this.config);
    if (this.config.degreePrior) this.prior = new DegreePrior(graph);
    this.features = this.config.features ? graph.types.map(sparseInputOf) : [];
    this.parameters = initialParameters(
      [...this.blueprint.parameters].map(([name, { shape, bound }]) => [name, shape, uniform(bound)]),
      seed,
    );
  }

  /** The first layer's weights are embeddings, unless it reads a shared table. */
  get hiddenWeights(): string[] {
    return this.blueprint.layers.flatMap((groups, layer) =>
      layer > 0 || this.config.inputWidth ? groups.map((group) => NAMES.weight(layer, group)) : [],
    );
  }

  /** With `random`, dropout is applied. The caller disposes of the tensors. */
  embed(random?: Random): Embeddings {
    const { layers } = this.blueprint;
    const typesOf = (groups: readonly EdgeGroup[], end: 'sourceType' | 'targetType'): number[] => [
      ...new Set(groups.map((group) => group[end])),
    ];
    const embedded = tf.tidy(() => {
      let states = new Map(typesOf(layers[0], 'sourceType').map((type) => [type, this.inputOf(type)]));
      for (const [layer, groups] of layers.entries()) {
        const inputs = states;
        const messagesOf = (group: EdgeGroup): tf.Tensor =>
          graphConvolution(
            group,
            this.parameters.get(NAMES.weight(layer, group)) as tf.Tensor,
            inputs.get(group.sourceType),
            random && { rate: this.config.dropout, seed: random.below(2 ** 31) },
          );
        const stateOf = (type: number): tf.Tensor =>
          sumOfUnitRows(
            groups.filter(({ targetType }) => targetType === type).map(messagesOf),
            layer < layers.length - 1,
          );
        states = new Map(typesOf(groups, 'targetType').map((type) => [type, stateOf(type)]));
      }
      return [...states] as [number, tf.Tensor2D][];
    });
    return new Map(embedded);
  }

  /** @internal [E] for at least one pair. They must be in order of relation, and of families that are scored. */
  logits(embeddings: Embeddings, links: Links, isTrainingBatch = false): tf.Tensor1D {
    const startOf = (relation: number): number =>
      bisect(links.relations.length, (i) => links.relations[i] < relation);
    return tf.tidy(() => {
      const parts = this.blueprint.families.flatMap((scored) => {
        const { relations, rows, columns } = sliceLinks(
          links,
          startOf(scored.first),
          startOf(scored.first + scored.count),
        );
        if (rows.length === 0) return [];
        const family = this.graph.families[scored.index];
        const pairs = { relations: relations.slice(), rows: rows.slice(), columns: columns.slice() };
        // The lower number goes first, so that both orders of an undirected pair agree to the last bit.
        const mayTurn = isUndirected(family);
        for (let i = 0; i < rows.length; i++) {
          pairs.relations[i] -= scored.first;
          if (!mayTurn || rows[i] <= columns[i]) continue;
          pairs.rows[i] = columns[i];
          pairs.columns[i] = rows[i];
        }
        const [rowStates, columnStates] = [family.rowType, family.columnType].map(
          (type) => embeddings.get(type) as tf.Tensor,
        );
        return linkScores(rowStates, columnStates, pairs, this.decoderOf(scored));
      });
      if (parts.reduce((count, part) => count + part.size, 0) !== links.rows.length)
        throw new RangeError(
          `Links must be in order of relation, and of the families ${this.families.join(', ')}.`,
        );
      const logits = parts.length === 1 ? parts[0] : tf.concat(parts);
      return this.prior ? logits.add(tf.tensor1d(this.prior.logits(links, isTrainingBatch))) : logits;
    });
  }

  /** @internal [nodes, N]: the logits of some row nodes with every column node, or the other way round. */
  logitsWithAll(
    embeddings: Embeddings,
    relation: number,
    nodes: Int32Array,
    side: 'rows' | 'columns',
  ): tf.Tensor2D {
    const scored = this.blueprint.families.find(
      ({ index }) => index === this.graph.relations[relation].family,
    );
    if (!scored)
      throw new RangeError(`Relation ${relation} is not of the families ${this.families.join(', ')}.`);
    const { rowType, columnType } = this.graph.families[scored.index];
    const [own, others] = (side === 'rows' ? [rowType, columnType] : [columnType, rowType]).map(
      (type) => embeddings.get(type) as tf.Tensor,
    );
    const { diagonals, matrices, symmetric } = this.decoderOf(scored);
    const partOf = (all: tf.Tensor): tf.Tensor =>
      all.slice(all.shape[0] > 1 ? relation - scored.first : 0, 1);
    return tf.tidy(() => {
      const scaled = (states: tf.Tensor): tf.Tensor => (diagonals ? states.mul(partOf(diagonals)) : states);
      let queries = scaled(lookup(own, nodes));
      if (matrices)
        queries = scaled(
          tf.matMul(
            queries,
            usedMatrices(partOf(matrices), symmetric).squeeze([0]),
            false,
            side === 'columns',
          ),
        );
      const logits = tf.matMul<tf.Tensor2D>(queries, others, false, true);
      return this.prior
        ? logits.add(tf.tensor(this.prior.logitsWithAll(relation, nodes, side), logits.shape))
        : logits;
    });
  }

  score(batch: EdgeBatch, context?: ScoreContext): Scores {
    const { loss, margin, dropout } = this.config;
    const logits = this.logits(
      this.embed(context?.training && dropout > 0 ? context.random() : undefined),
      batch,
      context?.training,
    );
    if (typeof loss === 'string') return { loss: linkLoss(logits, loss === 'hinge' ? margin : undefined) };
    const targets = new Float32Array(logits.size).map((_, i) => 1 - (i % 2));
    return { loss: loss(logits.reshape([-1, 2]), tf.tensor2d(targets, [logits.size / 2, 2])) };
  }

  dispose(): void {
    tf.dispose([...this.parameters.values()]);
  }

  /** `undefined` stands for the identity. */
  private inputOf(type: number): tf.Tensor | SparseInput | undefined {
    const { name, ids } = this.graph.types[type];
    const table = this.parameters.get(NAMES.table(name));
    return table ? graphConvolution(loopsOver(ids.length), table, this.features[type]) : this.features[type];
  }

  private decoderOf({ index, count }: ScoredFamily): LinkDecoder {
    const family = this.graph.families[index];
    return {
      relationCount: count,
      diagonals: this.parameters.get(NAMES.diagonals(family.name)),
      matrices: this.parameters.get(NAMES.matrices(family.name)),
      symmetric: isUndirected(family),
    };
  }
}
