// One hidden layer that makes a logit of a pair's statistics. E pairs.
import type { Graph, Links } from '@millrace/core';
import { sliceLinks } from '@millrace/core/internal';
import { linear } from '@millrace/tensor';
import * as tf from '@tensorflow/tfjs';
import { NAMES } from './config.js';
import type { Side } from './decoders.js';
import { PairStatistics, type Statistic, STATISTICS_WIDTH } from './statistics.js';

/** It holds some tens of values for each pair. */
const PAIRS_AT_ONCE = 2 ** 16;

/** Of one family, whose relations count from its first. */
export class StatisticsNetwork {
  private readonly statistics: PairStatistics;
  private readonly layers: { weight: tf.Tensor; bias: tf.Tensor }[];

  constructor(
    graph: Graph,
    family: number,
    chosen: readonly Statistic[],
    parameters: ReadonlyMap<string, tf.Tensor>,
  ) {
    this.statistics = new PairStatistics(graph, family, chosen);
    const partOf = (layer: number, part: 'weight' | 'bias'): tf.Tensor =>
      parameters.get(NAMES.statistics(graph.families[family].name, layer, part)) as tf.Tensor;
    this.layers = [0, 1].map((layer) => ({ weight: partOf(layer, 'weight'), bias: partOf(layer, 'bias') }));
  }

  /** [E] */
  logits(pairs: Links, isTrainingBatch: boolean): tf.Tensor {
    const [hidden, output] = this.layers;
    const parts = Array.from({ length: Math.ceil(pairs.rows.length / PAIRS_AT_ONCE) }, (_, part) =>
      tf.tidy(() => {
        const some = sliceLinks(pairs, part * PAIRS_AT_ONCE, (part + 1) * PAIRS_AT_ONCE);
        const values = tf.tensor(this.statistics.of(some, isTrainingBatch), [
          some.rows.length,
          STATISTICS_WIDTH,
        ]);
        const states = linear(values, hidden.weight, { bias: hidden.bias, activation: 'relu' });
        return linear(states, output.weight, { bias: output.bias }).flatten();
      }),
    );
    return tf.concat(parts);
  }

  /** [nodes, count]: each of `nodes`, at `side`, with each of the `count` nodes at the other end. */
  logitsWithAll(relation: number, nodes: Int32Array, count: number, side: Side): tf.Tensor {
    const [relations, own, others] = [0, 1, 2].map(() => new Int32Array(nodes.length * count));
    const all = new Int32Array(count).map((_, node) => node);
    nodes.forEach((node, i) => {
      own.fill(node, i * count, (i + 1) * count);
      others.set(all, i * count);
    });
    const [rows, columns] = side === 'rows' ? [own, others] : [others, own];
    return this.logits({ relations: relations.fill(relation), rows, columns }, false).reshape([
      nodes.length,
      count,
    ]);
  }
}
