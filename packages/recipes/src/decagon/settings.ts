// Decagon's settings and presets. Those that are left open follow from the graph: see network.ts and training.ts.
import { DECODERS } from '@millrace/core/internal';
import { DEFAULT_DEGREE_SHARE, NEGATIVE_KINDS } from '@millrace/features/internal';
import { DEFAULT_DECAGON, LINK_LOSSES, STATISTICS } from '@millrace/models/internal';
import { z } from 'zod';
import { AUTO } from '../settings/layers.js';
import { commonSchema, dropoutRate, listOf } from '../settings/schema.js';

const width = z.int().min(1).max(1024);

export const decagonSchema = commonSchema.extend({
  model: z.strictObject({
    widths: listOf(width, 0, 8).optional(),
    embedding_width: width.optional(),
    dropout: dropoutRate.optional(),
    n3: z.number().min(0).optional(),
    features: z.boolean(),
    input_width: width.optional(),
    families: listOf(z.string(), 1, 1000).optional(),
    decoders: z.record(z.string(), z.enum(DECODERS)).default({}),
    degree_prior: z.boolean(),
    statistics: listOf(z.enum(STATISTICS), 0, STATISTICS.length).optional(),
    loss: z.enum(LINK_LOSSES).optional(),
    margin: z.number().min(0),
  }),
  data: z.strictObject({
    negatives: z.enum(NEGATIVE_KINDS).optional(),
    degree_share: z.number().min(0).max(1),
    candidates: z
      .int()
      .min(1)
      .max(2 ** 24)
      .optional(),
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

const { widths, features, degreePrior, margin } = DEFAULT_DECAGON;

export const DECAGON_DEFAULTS = {
  model: { widths: AUTO, dropout: AUTO, features, degree_prior: degreePrior, loss: AUTO, margin },
  data: { negatives: AUTO, degree_share: DEFAULT_DEGREE_SHARE, shuffle: true },
  train: { batch_size: AUTO, steps: AUTO, monitor: AUTO },
  optimizer: { name: 'adam', lr: AUTO, groups: AUTO },
  schedule: { name: 'cosine', warmup_steps: AUTO },
};

export const DECAGON_PRESETS = {
  paper: { model: { widths } },
  /** The paper's network, with the degree prior and for side effects alone. */
  polypharmacy: {
    model: { widths, families: ['side_effects'], degree_prior: true },
    data: { negatives: 'mixed', degree_share: 0.15 },
    optimizer: { betas: [0.9, 0.95] },
    train: { batch_size: 2 ** 18, steps: 400, val_every: 200, checkpoint_every: 200, keep_best: 1 },
  },
};
