// GRP as ONNX, from scoreboards in points to probabilities. G games, T rounds, H hidden size, P players.
import { ORDERS_OF } from '@millrace/core';
import { POINTS_PER_UNIT, roundWidth, SCORES_AT } from '@millrace/core/internal';
import { OnnxGraph } from '../formats/onnx.js';
import { type NamedArray, readWeights } from '../weights.js';
import type { Grp } from './grp.js';

const INPUT = 'rounds';

/** PyTorch's gates are r, z, n, and ONNX's are z, r, n. */
function inOnnxOrder({ values }: NamedArray): Float32Array {
  const gate = values.length / 3;
  const reordered = values.slice();
  reordered.set(values.subarray(gate, 2 * gate));
  reordered.set(values.subarray(0, gate), gate);
  return reordered;
}

/** The input is `rounds` [G, T, 3 + P]. The outputs are `rank_probabilities` and `order_probabilities`. */
export async function grpToOnnx({ config, parameters }: Grp): Promise<Uint8Array> {
  const { hiddenSize, layers, players } = config;
  const [graph, weights] = [new OnnxGraph(), await readWeights(parameters)];
  const [width, orders] = [roundWidth(players), ORDERS_OF[players]];
  const stored = (name: string): NamedArray => weights.get(name) as NamedArray;

  /** [T, G, inputs] to [T, G, H]. The axes of size 1 are the one direction. */
  function gru(input: string, layer: number): string {
    const matrices = ['ih', 'hh'].map((side) => {
      const name = `rnn.weight_${side}_l${layer}`;
      return graph.weight(name, { shape: [1, ...stored(name).shape], values: inOnnxOrder(stored(name)) });
    });
    const biases = graph.weight(`rnn.bias_l${layer}`, {
      shape: [1, 6 * hiddenSize],
      values: Float32Array.from(
        ['ih', 'hh'].flatMap((side) => [...inOnnxOrder(stored(`rnn.bias_${side}_l${layer}`))]),
      ),
    });
    const states = graph.node('GRU', [input, ...matrices, biases], {
      hidden_size: hiddenSize,
      linear_before_reset: 1,
    });
    return graph.node('Squeeze', [states, graph.integers([1])]);
  }

  function linear(input: string, name: string): string {
    const [weight, bias] = [`${name}.weight`, `${name}.bias`].map((key) => graph.weight(key, stored(key)));
    return graph.node('Add', [graph.node('MatMul', [input, graph.node('Transpose', [weight])]), bias]);
  }

  const swapGamesAndRounds = (value: string): string => graph.node('Transpose', [value], { perm: [1, 0, 2] });
  const units = graph.weight('units', {
    shape: [width],
    values: new Float32Array(width).fill(POINTS_PER_UNIT).fill(1, 0, SCORES_AT),
  });
  let below = swapGamesAndRounds(graph.node('Div', [INPUT, units]));
  const states = Array.from({ length: layers }, (_, layer) => (below = gru(below, layer)));
  const hidden = linear(swapGamesAndRounds(graph.node('Concat', states, { axis: 2 })), 'fc.0');
  const byOrder = graph.node('Softmax', [linear(graph.node('Relu', [hidden]), 'fc.2')]);

  // [order, seat and place]: 1 where the order gives the seat that place.
  const places = graph.weight('places', {
    shape: [orders.length, players * players],
    values: Float32Array.from(
      orders.flat().flatMap((own) => orders[0].map((place) => Number(place === own))),
    ),
  });
  const byPlace = graph.node('Reshape', [
    graph.node('MatMul', [byOrder, places]),
    graph.integers([0, 0, players, players]),
  ]);
  return graph.encode({
    name: 'grp',
    inputs: [{ name: INPUT, shape: ['games', 'rounds', width] }],
    outputs: [
      { name: 'rank_probabilities', shape: ['games', 'rounds', players, players], from: byPlace },
      { name: 'order_probabilities', shape: ['games', 'rounds', orders.length], from: byOrder },
    ],
    metadata: { players: String(players), orders: JSON.stringify(orders) },
  });
}
