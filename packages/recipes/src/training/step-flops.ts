// Roughly how much arithmetic a batch takes, from which `--device auto` tells whether WebGPU would beat the CPU.
// It depends on the network and the settings alone, so a resumed run is judged as its start was.
import { inputShapeOf } from '@millrace/core';
import { shapeOf, sum } from '@millrace/core/internal';
import { Classifier, Decagon, Llama, type Model } from '@millrace/models';
import { llamaParameterCount, widthOf } from '@millrace/models/internal';
import type { Layers } from '../settings/layers.js';
import type { CommonSettings } from '../settings/schema.js';

/** What the recipes come to on data that is large enough to matter. */
const USUAL_BATCH = { rows: 128, pairs: 2 ** 16, softmaxPairs: 2048, candidates: 1500 };

const weightCount = (network: Model): number =>
  network instanceof Llama
    ? llamaParameterCount(network.config)
    : sum([...network.parameters.values()].map(({ size }) => size));

/** A convolution uses its weights at each pixel, and each halves the image's sides. */
function classifierProducts({ encoding, parameters }: Classifier): number {
  const [height, width = 1] = inputShapeOf(encoding);
  let pixels = 4 * height * width;
  return sum([...parameters.values()].map(({ rank, size }) => (rank === 4 ? size * (pixels /= 4) : size)));
}

/** With the convolution, every batch sends messages both ways along all of the graph's edges. */
function decagonProducts({ graph, config }: Decagon, pairs: number): number {
  const { widths, loss } = config;
  const perNode = sum(widths.slice(1).map((width, layer) => width * widths[layer]));
  const byRelation = graph.edges.train.map(({ rows }, relation) => {
    const { rowCount, columnCount } = shapeOf(graph, relation);
    return 2 * rows.length * sum(widths) + (rowCount + columnCount) * perNode;
  });
  const candidates = Math.min(USUAL_BATCH.candidates, sum(graph.types.map(({ ids }) => ids.length)));
  return sum(byRelation) + pairs * widthOf(config) * (loss === 'softmax' ? candidates : (widths.at(-1) ?? 1));
}

function productsOf(network: Model, batchSize?: number): number {
  if (network instanceof Decagon)
    return decagonProducts(
      network,
      batchSize ?? USUAL_BATCH[network.config.loss === 'softmax' ? 'softmaxPairs' : 'pairs'],
    );
  const rows = batchSize ?? USUAL_BATCH.rows;
  if (network instanceof Classifier) return rows * classifierProducts(network);
  if (!(network instanceof Llama)) return rows * weightCount(network);
  const { config, window } = network;
  return rows * window * (weightCount(network) + config.n_layers * config.dim * window);
}

export type Use = 'train' | 'evaluate' | 'predict';

/** Nothing where a recipe will choose it. */
export const givenBatchSize = (layers: Layers, { train }: CommonSettings): number | undefined =>
  layers.isAuto('train.batch_size') ? undefined : train.batch_size;

export function stepFlops(network: Model, use: Use, batchSize?: number): number {
  // Text is generated a token at a time.
  if (use === 'predict' && network instanceof Llama) return 2 * weightCount(network);
  // A product is two operations, and the backward pass takes twice the forward one.
  return (use === 'train' ? 6 : 2) * productsOf(network, batchSize);
}
