// The converter's settings, and how those that are `auto` follow from the amount of data.
import { DEFAULT_EMBEDDING } from '@millrace/models/internal';
import { z } from 'zod';
import { AUTO } from '../settings/layers.js';
import { commonSchema, dropoutRate, listOf } from '../settings/schema.js';
import { type IsAuto, stepsPerEpochOf, withSteps } from '../settings/auto.js';

export const embeddingSchema = commonSchema.extend({
  model: z.strictObject({
    network: z
      .string()
      .toLowerCase()
      .pipe(z.enum(['crossface', 'plain'])),
    hidden: listOf(z.int().min(1).max(8192), 0, 8),
    dropout: dropoutRate.optional(),
  }),
  data: z
    .strictObject({
      /** For the images that the original's config names. */
      jitter: z.int().min(0).max(1000).optional(),
    })
    .prefault({}),
});
export type EmbeddingSettings = z.output<typeof embeddingSchema>;

const { network, hidden } = DEFAULT_EMBEDDING;

export const EMBEDDING_DEFAULTS = {
  model: { network, hidden, dropout: AUTO },
  train: { batch_size: 128, steps: AUTO, val_every: AUTO, val_steps: 40, monitor: 'train.loss' },
  optimizer: { name: 'adam', lr: 1e-3, average: 0.25 },
  schedule: { name: 'plateau' },
};

export const EMBEDDING_PRESETS = {
  crossface: { model: { network: 'crossface' }, train: { batch_size: 128 }, optimizer: { average: null } },
  plain: { model: { network: 'plain' }, train: { batch_size: 256 }, optimizer: { average: null } },
};

/** On few pairs, CrossFace's own dropout lets its error rise before it retrieves well. See docs/embedding.md. */
const [FEW_PAIRS, DROPOUT_FOR_FEW] = [50_000, 0.2];

export const dropoutFor = (pairs: number): number =>
  pairs < FEW_PAIRS ? DROPOUT_FOR_FEW : DEFAULT_EMBEDDING.dropout;

/** Up to `PAIRS_FOR_MOST` pairs. A hundred times as many get ten times the steps. */
const MOST_EPOCHS = { crossface: 25, plain: 40 };
const [PAIRS_FOR_MOST, LEAST_EPOCHS] = [3000, 3];

export function resolveAuto(
  settings: EmbeddingSettings,
  { pairs, batchesPerEpoch }: { pairs: number; batchesPerEpoch: number },
  isAuto: IsAuto,
): EmbeddingSettings {
  const { train, model } = settings;
  const stepsPerEpoch = stepsPerEpochOf(settings, batchesPerEpoch);
  const epochs = Math.max(
    LEAST_EPOCHS,
    Math.round(MOST_EPOCHS[model.network] * Math.min(1, Math.sqrt(PAIRS_FOR_MOST / pairs))),
  );
  const filled = {
    ...settings,
    model: { ...model, dropout: model.dropout ?? dropoutFor(pairs) },
    // The schedule then sees each epoch's mean.
    train: { ...train, val_every: train.val_every ?? stepsPerEpoch },
  };
  return withSteps(filled, epochs * stepsPerEpoch, isAuto);
}
