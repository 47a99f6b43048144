// The peer's workloads as `millrace train` runs them: its network, batch and optimiser, with no dropout or clipping.
import { converted, fashionShards, graphShards, pairShards, simulatedLogs, tokenShards } from './data.js';
import { type Args, settings } from './harness.js';

export interface Workload {
  /** Other forms of the same step that the peer has. */
  readonly alsoBeside?: readonly string[];
  /** What `per_second` counts in a step. */
  readonly samples: number;
  readonly steps: number;
  /** For a sample, forward and back, in dense products. Without it, memory is taken to be the limit. */
  readonly operations?: number;
  /** Without `shards`, it trains on the benchmark's own data. */
  readonly args: (shards?: string) => Args;
}

/** Two operations a weight, for the output and for each of two gradients. */
const PER_WEIGHT = 6;

export const llamaArgs = (shards: string, preset: string, batch: number): Args => [
  ...['llama', '--data', shards, '--preset', preset],
  ...settings({
    'model.tied': false,
    'model.dropout': 0,
    'train.clip_norm': 'none',
    'train.batch_size': batch,
    'eval.windows': 1,
  }),
];

/** Width, feed-forward width, key width, layers, vocabulary and context. Causal attention acts as d T weights. */
const llamaOperations = (d: number, f: number, k: number, layers: number, v: number, t: number): number =>
  PER_WEIGHT * (layers * d * (2 * d + 2 * k + 3 * f + t) + v * d);

/** The peer's loss is over drug pairs alone. */
const decagonArgs =
  (graph: string) =>
  (shards = graphShards(graph)): Args => [
    ...['decagon', '--preset', 'paper', '--data', shards],
    ...settings({
      'train.batch_size': 1024,
      'model.dropout': 0,
      'model.families': 'side_effects',
      'optimizer.name': 'adamw',
      'optimizer.lr': 0.001,
    }),
  ];

export const WORKLOADS: Record<string, Workload> = {
  grp: {
    alsoBeside: ['grp-tuned'],
    samples: 512,
    steps: 3000,
    operations: PER_WEIGHT * (192 * (7 + 3 * 64) + 128 * (128 + 24)),
    args: (shards = converted('games', () => ['games', simulatedLogs(100_000)])) => [
      ...['grp', '--data', shards],
      ...settings({ 'train.batch_size': 512 }),
    ],
  },
  'llama-260k': {
    samples: 8 * 512,
    steps: 40,
    operations: llamaOperations(64, 172, 32, 5, 512, 512),
    args: (shards = tokenShards(512)) => llamaArgs(shards, '260k', 8),
  },
  'llama-tiny': {
    samples: 4 * 256,
    steps: 10,
    operations: llamaOperations(288, 768, 288, 6, 32_000, 256),
    args: (shards = tokenShards(32_000)) => llamaArgs(shards, 'tiny', 4),
  },
  'decagon-small': { samples: 1024, steps: 1500, args: decagonArgs('decagon-small') },
  'decagon-full': { samples: 1024, steps: 30, args: decagonArgs('decagon') },
  embedding: {
    samples: 256,
    steps: 100,
    operations: PER_WEIGHT * 2 * 1024 * (512 + 2048) - 2 * 512 * 1024,
    args: (shards = pairShards()) => [
      ...['embedding', '--preset', 'plain', '--data', shards],
      ...settings({ 'train.batch_size': 256, 'optimizer.name': 'adamw' }),
    ],
  },
  // The default cnn is the peer's network, and at this size has the peer's batch.
  classifier: {
    samples: 128,
    steps: 300,
    operations: PER_WEIGHT * (196 * 64 * 288 + 128 * (3136 + 10)) + 4 * 784 * 32 * 9,
    args: (shards = fashionShards()) => [
      'classifier',
      '--data',
      shards,
      ...settings({ 'optimizer.name': 'adamw', 'data.crop': 0 }),
    ],
  },
};
