// What each network holds at the peak of a step besides its weights: its batch, its activations and their gradients,
// in float32 values. The multiples are measured and rounded down (npm run bench -- step-memory), so that a run that
// is refused would not have fitted.
import { inputShapeOf, ORDERS_OF } from '@millrace/core';
import { roundWidth, sum } from '@millrace/core/internal';
import { Classifier, Decagon, EmbeddingConverter, Grp, Llama, type Model } from '@millrace/models';
import { widthOf } from '@millrace/models/internal';

export interface StepFloats {
  /** For each of what `train.batch_size` counts: a window, a round, a row, or an edge or its negative. */
  readonly perRow: number;
  /** The same with `train.recompute`, if that is less. */
  readonly recomputing?: number;
  readonly fixed?: number;
}

/** Up to here a GRP's step is one kernel, which holds a slice of the batch at a time. */
const MOST_FUSED_GRP_PARAMETERS = 2 ** 20;

export const parameterCount = ({ parameters }: Model): number =>
  sum([...parameters.values()].map(({ size }) => size));

function llamaFloats({ config, window }: Llama, isFused: boolean): StepFloats {
  const { dim, hidden_dim, n_layers, n_heads, n_kv_heads, vocab_size } = config;
  // Only the portable forms keep the attention weights and the logits.
  const perLayer =
    6 * dim + (2 * dim * n_kv_heads) / n_heads + 3 * hidden_dim + (isFused ? 0 : 4 * n_heads * window);
  const logits = isFused ? 0 : 2 * vocab_size;
  return {
    perRow: window * (n_layers * perLayer + logits),
    recomputing: window * ((n_layers - 1) * dim + Math.max(perLayer, logits)),
  };
}

function grpFloats(network: Grp, isFused: boolean): StepFloats {
  const { hiddenSize, layers, players } = network.config;
  if (isFused && parameterCount(network) <= MOST_FUSED_GRP_PARAMETERS)
    return { perRow: roundWidth(players) + 1 };
  return { perRow: 8 * hiddenSize * layers + 2 * ORDERS_OF[players].length };
}

function classifierFloats({ encoding, layers: all }: Classifier): StepFloats {
  const input = inputShapeOf(encoding);
  let [height, width] = input;
  const layers = all.map(({ shape: [size], pool }) => {
    if (!pool) return 1.5 * size;
    [height, width] = [Math.floor(height / pool), Math.floor(width / pool)];
    return 2.5 * size * height * width;
  });
  return { perRow: input.reduce((size, length) => size * length) + sum(layers) };
}

function embeddingFloats({ config }: EmbeddingConverter): StepFloats {
  const { network, sourceWidth, hidden, targetWidth } = config;
  return { perRow: 2 * (sourceWidth + targetWidth) + (network === 'plain' ? 1.5 : 2.5) * sum(hidden) };
}

function decagonFloats({ graph, families, config }: Decagon, isFused: boolean): StepFloats {
  const scored = graph.families.filter(({ name }) => families.includes(name));
  const types = new Set(scored.flatMap(({ rowType, columnType }) => [rowType, columnType]));
  const nodes = sum([...types].map((type) => graph.types[type].ids.length));
  const holdsVectors = !isFused || config.loss === 'softmax';
  const counted = config.statistics?.length ? 40 : 0;
  return {
    perRow: 6 + counted + (holdsVectors ? 4 * widthOf(config) : 0),
    fixed: 4 * nodes * sum(config.widths),
  };
}

/** `isFused` is whether the device has kernels for the fused operations. */
export function stepFloats(network: Model, isFused: boolean): StepFloats {
  if (network instanceof Llama) return llamaFloats(network, isFused);
  if (network instanceof Grp) return grpFloats(network, isFused);
  if (network instanceof Classifier) return classifierFloats(network);
  if (network instanceof EmbeddingConverter) return embeddingFloats(network);
  return network instanceof Decagon ? decagonFloats(network, isFused) : { perRow: 0 };
}

/** How many of what `train.batch_size` counts a shard set's `samples` come to. */
export function rowsIn(network: Model, samples: number): number {
  if (network instanceof Llama) return samples / network.window;
  return network instanceof Decagon ? 2 * samples : samples;
}
