// Decagon's settings, and how those that are `auto` follow from the size of the graph.
import { DECODERS } from '@millrace/core/internal';
import {
  DEFAULT_DEGREE_SHARE,
  edgesPerEpoch,
  NEGATIVE_KINDS,
  negativesOf,
} from '@millrace/features/internal';
import type { Decagon } from '@millrace/models';
import { DEFAULT_DECAGON, LINK_LOSSES } from '@millrace/models/internal';
import { z } from 'zod';
import { AUTO } from '../settings/layers.js';
import { commonSchema, dropoutRate, listOf } from '../settings/schema.js';
import { clamp, type IsAuto, withSteps, withWarmup } from '../settings/auto.js';

const width = z.int().min(1).max(1024);

export const decagonSchema = commonSchema.extend({
  model: z.strictObject({
    widths: listOf(width, 1, 8),
    dropout: dropoutRate,
    features: z.boolean(),
    input_width: width.optional(),
    families: listOf(z.string(), 1, 1000).optional(),
    decoders: z.record(z.string(), z.enum(DECODERS)).default({}),
    degree_prior: z.boolean(),
    loss: z.enum(LINK_LOSSES),
    margin: z.number().min(0),
  }),
  data: z.strictObject({
    negatives: z.enum(NEGATIVE_KINDS).optional(),
    degree_share: z.number().min(0).max(1),
    shuffle: z.boolean(),
  }),
  train: commonSchema.shape.train.extend({
    batch_size: z
      .int()
      .min(2)
      .max(2 ** 24)
      .default(2),
  }),
});
export type DecagonSettings = z.output<typeof decagonSchema>;

const { widths, dropout, features, degreePrior, loss, margin } = DEFAULT_DECAGON;

export const DECAGON_DEFAULTS = {
  model: { widths, dropout, features, degree_prior: degreePrior, loss, margin },
  data: { negatives: AUTO, degree_share: DEFAULT_DEGREE_SHARE, shuffle: true },
  train: { batch_size: AUTO, steps: AUTO },
  optimizer: { name: 'adam', lr: 0.01, groups: AUTO },
  schedule: { name: 'cosine', warmup_steps: AUTO },
};

/** The paper's network, with the degree prior and for side effects alone. */
export const POLYPHARMACY_PRESET = {
  model: { families: ['side_effects'], degree_prior: true },
  data: { negatives: 'mixed', degree_share: 0.15 },
  optimizer: { betas: [0.9, 0.95] },
  train: { batch_size: 2 ** 18, steps: 400, val_every: 200, checkpoint_every: 200, keep_best: 1 },
};

/** Embeddings are sums of unit rows, so only a decoder's weights can make a logit large. */
const QUICK_DECODERS = { match: 'decoders.*', lr_scale: 4 };
const BATCH_SIZES = { least: 1024, most: 2 ** 18, inEpoch: 8 };
const STEPS = 1000;
const WARMUP = { share: 0.02, most: 20 };

export const negativesFor = (
  { data }: DecagonSettings,
  { graph, families }: Decagon,
): ReturnType<typeof negativesOf> =>
  negativesOf(graph, { families, negatives: data.negatives, degreeShare: data.degree_share });

/** Encoding costs the same for any batch, so batches grow with the graph and the number of steps does not. */
export function resolveAuto(settings: DecagonSettings, network: Decagon, isAuto: IsAuto): DecagonSettings {
  const { train, optimizer, data } = settings;
  const { graph, families, parameters } = network;
  const edges = edgesPerEpoch(graph, { families });
  const hasDecoders = [...parameters.keys()].some((name) => name.startsWith('decoders.'));
  const fitted = 2 ** Math.round(Math.log2((2 * edges) / BATCH_SIZES.inEpoch));
  const batchSize = isAuto('train.batch_size')
    ? clamp(fitted, BATCH_SIZES.least, BATCH_SIZES.most)
    : train.batch_size;
  const filled = {
    ...settings,
    data: { ...data, negatives: negativesFor(settings, network).negatives },
    optimizer:
      isAuto('optimizer.groups') && hasDecoders ? { ...optimizer, groups: [QUICK_DECODERS] } : optimizer,
    train: { ...train, batch_size: batchSize },
  };
  const stepsPerEpoch = (2 * edges) / batchSize / train.accumulate;
  return withWarmup(withSteps(filled, STEPS, isAuto), stepsPerEpoch, isAuto, WARMUP);
}
