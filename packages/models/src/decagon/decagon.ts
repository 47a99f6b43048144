// Every node has an embedding, and a decoder for each family scores pairs of them. An embedding is a learnt vector,
// or comes from Decagon's relational graph convolution (Zitnik, Agrawal and Leskovec, 2018), or is both side by side.
// A network belongs to one graph, whose training edges it holds.
// N nodes of a type, D the last width, E pairs.
import {
  type EdgeBatch,
  type EdgeGroup,
  type Graph,
  type Links,
  type NodeType,
  type Random,
} from '@millrace/core';
import { bisect, isUndirected, sliceEdges, sliceLinks, sparseRows, sum } from '@millrace/core/internal';
import { drawDropout, dropout, lookup } from '@millrace/tensor';
import { graphConvolution, linkLoss, type SparseInput, sumOfUnitRows } from '@millrace/tensor/internal';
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
import { type Decoder, pairScores, queriesOf, type Side } from './decoders.js';
import { DegreePrior } from './degree-prior.js';
import { loopLogits } from './loops.js';
import { describe } from './metadata.js';
import { n3Penalty } from './n3.js';
import { amongCandidates, softmaxLoss } from './softmax-loss.js';
import { StatisticsNetwork } from './statistics-network.js';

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

function withoutNegatives({ relations, rows, columns }: Links): Links {
  const edges = (values: Int32Array): Int32Array =>
    new Int32Array(values.length / 2).map((_, i) => values[2 * i]);
  return { relations: edges(relations), rows: edges(rows), columns: edges(columns) };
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
  /** By a family's place in the graph. */
  private readonly statistics = new Map<number, StatisticsNetwork>();
  /** Only with the softmax loss. */
  private readonly loops?: Float32Array;
  private readonly features: (SparseInput | undefined)[];

  /** `groups` are `edgeGroups(graph)`, which only the convolution reads. The caller disposes of it. */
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
    if (this.config.loss === 'softmax') this.loops = loopLogits(graph);
    this.features = this.config.features ? graph.types.map(sparseInputOf) : [];
    this.parameters = initialParameters(
      [...this.blueprint.parameters].map(([name, { shape, bound }]) => [name, shape, uniform(bound)]),
      seed,
    );
    const { statistics = [] } = this.config;
    for (const { index } of statistics.length > 0 ? this.blueprint.families : [])
      this.statistics.set(index, new StatisticsNetwork(graph, index, statistics, this.parameters));
  }

  /** The first layer's weights are embeddings, unless it reads a shared table. */
  get hiddenWeights(): string[] {
    return this.blueprint.layers.flatMap((groups, layer) =>
      layer > 0 || this.config.inputWidth ? groups.map((group) => NAMES.weight(layer, group)) : [],
    );
  }

  /** With `random`, dropout is applied. The caller disposes of the tensors. */
  embed(random?: Random): Embeddings {
    const embedded = tf.tidy(() => {
      const convolved = this.blueprint.layers.length > 0 ? this.convolve(random) : undefined;
      return this.blueprint.types.map((type) => {
        const table = this.parameters.get(NAMES.embeddings(this.graph.types[type].name));
        const learnt =
          table && (random ? dropout(table, drawDropout(this.config.dropout, random)) : table.clone());
        const parts = [convolved?.get(type), learnt].filter((part) => part !== undefined);
        return [type, parts.length === 1 ? parts[0] : tf.concat(parts, 1)] as [number, tf.Tensor2D];
      });
    });
    return new Map(embedded);
  }

  /** @internal [E] for at least one pair. They must be in order of relation, and of families that are scored. */
  logits(embeddings: Embeddings, links: Links, isTrainingBatch = false): tf.Tensor1D {
    return tf.tidy(() => {
      const parts = this.byFamily(links).map(([scored, pairs]) => {
        // The lower number goes first, so that both orders of an undirected pair agree to the last bit.
        const { rows, columns } = pairs;
        const mayTurn = isUndirected(this.graph.families[scored.index]);
        for (let i = 0; mayTurn && i < rows.length; i++) {
          const row = rows[i];
          if (row <= columns[i]) continue;
          rows[i] = columns[i];
          columns[i] = row;
        }
        const states = this.statesOf(embeddings, scored);
        const scores = pairScores(states.rows, states.columns, pairs, this.decoderOf(scored));
        const counted = this.statistics.get(scored.index)?.logits(pairs, isTrainingBatch);
        return counted ? scores.add<tf.Tensor1D>(counted) : scores;
      });
      const logits = parts.length === 1 ? parts[0] : tf.concat(parts);
      const { relations, rows, columns } = links;
      const { loops } = this;
      const fixed = loops
        ? Float32Array.from(relations, (relation, i) => (rows[i] === columns[i] ? loops[relation] : 0))
        : this.prior?.logits(links, isTrainingBatch);
      return fixed ? logits.add(tf.tensor1d(fixed)) : logits;
    });
  }

  /** @internal [nodes, N]: the logits of some row nodes with every column node, or the other way round. */
  logitsWithAll(embeddings: Embeddings, relation: number, nodes: Int32Array, side: Side): tf.Tensor2D {
    const scored = this.blueprint.families.find(
      ({ index }) => index === this.graph.relations[relation].family,
    );
    if (!scored)
      throw new RangeError(`Relation ${relation} is not of the families ${this.families.join(', ')}.`);
    const states = this.statesOf(embeddings, scored);
    const others = states[side === 'rows' ? 'columns' : 'rows'];
    const relations = new Int32Array(nodes.length).fill(relation - scored.first);
    return tf.tidy(() => {
      const queries = queriesOf(lookup(states[side], nodes), relations, this.decoderOf(scored), side);
      let logits = tf.matMul<tf.Tensor2D>(queries, others, false, true);
      const counted = this.statistics
        .get(scored.index)
        ?.logitsWithAll(relation - scored.first, nodes, others.shape[0], side);
      if (counted) logits = logits.add(counted);
      const loop = this.loops?.[relation];
      const fixed = loop ? new Float32Array(logits.size) : this.prior?.logitsWithAll(relation, nodes, side);
      if (fixed && loop) nodes.forEach((node, at) => (fixed[at * others.shape[0] + node] = loop));
      return fixed ? logits.add(tf.tensor(fixed, logits.shape)) : logits;
    });
  }

  score(batch: EdgeBatch, context?: ScoreContext): Scores {
    const isTraining = context?.training ?? false;
    const embeddings = this.embed(isTraining && this.config.dropout > 0 ? context?.random() : undefined);
    const n3 = isTraining ? (this.config.n3 ?? 0) : 0;
    const { loops } = this;
    const terms = loops ? [] : [this.pairLoss(this.logits(embeddings, batch, isTraining))];
    const edgeCount = batch.rows.length / 2;
    for (const [scored, edges] of loops || n3 > 0 ? this.byFamily(withoutNegatives(batch)) : []) {
      const decoder = this.decoderOf(scored);
      const candidates = batch.candidates?.[scored.index];
      const contest = amongCandidates({ states: this.statesOf(embeddings, scored), edges, candidates });
      const share = edges.rows.length / edgeCount;
      if (loops) terms.push(softmaxLoss(contest, decoder, loops.subarray(scored.first)).mul(share));
      if (n3 > 0) terms.push(n3Penalty(contest.states, contest.edges, decoder).mul(n3 / edgeCount));
    }
    return { loss: terms.reduce((total, term) => total.add(term)) as tf.Scalar };
  }

  dispose(): void {
    tf.dispose([...this.parameters.values()]);
  }

  private pairLoss(logits: tf.Tensor1D): tf.Tensor {
    const { loss, margin } = this.config;
    if (typeof loss === 'string') return linkLoss(logits, loss === 'hinge' ? margin : undefined);
    const targets = new Float32Array(logits.size).map((_, i) => 1 - (i % 2));
    return loss(logits.reshape([-1, 2]), tf.tensor2d(targets, [logits.size / 2, 2]));
  }

  private convolve(random?: Random): Map<number, tf.Tensor> {
    const { layers } = this.blueprint;
    const typesOf = (groups: readonly EdgeGroup[], end: 'sourceType' | 'targetType'): number[] => [
      ...new Set(groups.map((group) => group[end])),
    ];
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
    return states as Map<number, tf.Tensor>;
  }

  /** A copy of each scored family's links, if it has any, with relations that count from its first. */
  private byFamily(links: Links): [ScoredFamily, Links][] {
    const startOf = (relation: number): number =>
      bisect(links.relations.length, (i) => links.relations[i] < relation);
    const parts = this.blueprint.families.flatMap((scored): [ScoredFamily, Links][] => {
      const { relations, rows, columns } = sliceLinks(
        links,
        startOf(scored.first),
        startOf(scored.first + scored.count),
      );
      const own = relations.slice();
      for (let i = 0; i < own.length; i++) own[i] -= scored.first;
      return own.length > 0
        ? [[scored, { relations: own, rows: rows.slice(), columns: columns.slice() }]]
        : [];
    });
    if (sum(parts.map(([, { rows }]) => rows.length)) !== links.rows.length)
      throw new RangeError(
        `Links must be in order of relation, and of the families ${this.families.join(', ')}.`,
      );
    return parts;
  }

  private statesOf(embeddings: Embeddings, { index }: ScoredFamily): Record<Side, tf.Tensor> {
    const { rowType, columnType } = this.graph.families[index];
    return { rows: embeddings.get(rowType) as tf.Tensor, columns: embeddings.get(columnType) as tf.Tensor };
  }

  /** `undefined` stands for the identity. */
  private inputOf(type: number): tf.Tensor | SparseInput | undefined {
    const { name, ids } = this.graph.types[type];
    const table = this.parameters.get(NAMES.table(name));
    return table ? graphConvolution(loopsOver(ids.length), table, this.features[type]) : this.features[type];
  }

  private decoderOf({ index, count, decoder }: ScoredFamily): Decoder {
    const family = this.graph.families[index];
    return {
      relationCount: count,
      diagonals: this.parameters.get(NAMES.diagonals(family.name)),
      matrices: this.parameters.get(NAMES.matrices(family.name)),
      symmetric: isUndirected(family),
      isComplex: decoder === 'complex',
    };
  }
}
