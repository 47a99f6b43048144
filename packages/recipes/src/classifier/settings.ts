// The classifier's settings, and how those that are `auto` follow from the network and the amount of data.
import { type Encoding, UserError } from '@millrace/core';
import { readsPixels } from '@millrace/core/internal';
import type { ClassifierConfig } from '@millrace/models';
import { defaultNetwork, type Fitted } from '@millrace/models/internal';
import { z } from 'zod';
import { AUTO } from '../settings/layers.js';
import { commonSchema, dropoutRate, listOf } from '../settings/schema.js';
import {
  chosenOptimizer,
  clamp,
  EITHER_OPTIMIZER,
  type IsAuto,
  stepsPerEpochOf,
  withWarmup,
} from '../settings/auto.js';

const widths = (most: number): z.ZodType<number[]> => listOf(z.int().min(1).max(most), 0, 16);

export const classifierSchema = commonSchema.extend({
  model: z.strictObject({
    network: z.enum(['mlp', 'cnn']).optional(),
    channels: widths(1024).optional(),
    kernel_size: z.literal([1, 3, 5, 7, 9, 11]).optional(),
    hidden: widths(16_384).optional(),
    dropout: dropoutRate.optional(),
    /** The most rounds of the trees beside a table's network. With 0 it is the network alone. */
    boosting_rounds: z.int().min(0).max(100_000).optional(),
    /** The probability from which the rarer of two classes is named. */
    threshold: z.number().gt(0).lt(1).optional(),
  }),
  data: z
    .strictObject({
      /** The most pixels by which a training image is shifted. */
      crop: z.int().min(0).optional(),
      /** Mirrors half the training images. */
      flip: z.boolean().optional(),
    })
    .prefault({}),
  train: commonSchema.shape.train.extend({
    // The recipe replaces this default.
    batch_size: z.int().min(1).default(1),
    /** `val_every` in epochs. */
    val_interval: z.int().min(1).optional(),
  }),
});
export type ClassifierSettings = z.output<typeof classifierSchema>;

export const CLASSIFIER_DEFAULTS = {
  model: { network: AUTO, channels: AUTO, kernel_size: AUTO, hidden: AUTO, dropout: AUTO },
  data: { crop: AUTO },
  train: { batch_size: AUTO, epochs: AUTO },
  optimizer: { ...EITHER_OPTIMIZER, lr: 3e-3, weight_decay: AUTO },
  schedule: { name: 'cosine', warmup_steps: AUTO },
};

export function networkConfig({ model }: ClassifierSettings, encoding: Encoding): ClassifierConfig {
  const network = model.network ?? (readsPixels(encoding) ? 'cnn' : 'mlp');
  const usual = defaultNetwork(encoding, network);
  const {
    channels = usual.channels,
    kernel_size = usual.kernelSize,
    hidden = usual.hidden,
    dropout = usual.dropout,
  } = model;
  if ((network === 'cnn') !== channels.length > 0)
    throw new UserError(
      `model.channels cannot be [${channels.join(', ')}] for the ${network}: a cnn has convolutions, and an mlp has none.`,
    );
  return { channels, kernelSize: kernel_size, hidden, dropout };
}

export function modelSettings({
  channels,
  kernelSize,
  hidden,
}: Omit<ClassifierConfig, 'dropout'>): ClassifierSettings['model'] {
  const kernel_size = kernelSize as ClassifierSettings['model']['kernel_size'];
  return {
    network: channels.length > 0 ? 'cnn' : 'mlp',
    channels: [...channels],
    kernel_size,
    hidden: [...hidden],
  };
}

/** Forty times the rows get about six times the work, so that a large set stays a matter of minutes. */
const RECIPE = {
  batch: { small: 32, large: 128, largeFromRows: 5000 },
  epochs: { most: 40, least: 2, timesRootOfRows: 2400, withMuon: 1600 },
  weightDecay: 0.1,
};

/** A network soon memorises noisy labels, so its decay rises tenfold for each 0.3 of the loss that the trees leave. */
function besideTrees({ unexplained }: Pick<Fitted, 'unexplained'>, rows: number): typeof RECIPE {
  const decay = 0.3 * 10 ** ((unexplained - 0.45) / 0.3) * Math.min(1, RECIPE.batch.largeFromRows / rows);
  return {
    batch: { ...RECIPE.batch, largeFromRows: 1000 },
    epochs: { ...RECIPE.epochs, timesRootOfRows: 1500 },
    weightDecay: clamp(Number(decay.toPrecision(2)), RECIPE.weightDecay, 4),
  };
}

export function resolveAuto(
  settings: ClassifierSettings,
  config: ClassifierConfig,
  rows: number,
  isAuto: IsAuto,
  trees?: Pick<Fitted, 'unexplained'>,
): { settings: ClassifierSettings; stepsPerEpoch: number } {
  const { val_interval, ...train } = settings.train;
  const { batch, epochs, weightDecay } = trees ? besideTrees(trees, rows) : RECIPE;
  if (isAuto('train.batch_size')) train.batch_size = rows < batch.largeFromRows ? batch.small : batch.large;
  // Only where convolutions over a large batch make Muon's own work a small part of the step.
  const suitsMuon = config.channels.length > 0 && rows >= RECIPE.batch.largeFromRows;
  const muonRepays = suitsMuon && train.batch_size * train.accumulate >= RECIPE.batch.large;
  const optimizer = chosenOptimizer(settings.optimizer, muonRepays, isAuto);
  const stepsPerEpoch = stepsPerEpochOf(settings, Math.ceil(rows / train.batch_size));
  if (isAuto('train.epochs') && train.steps === undefined) {
    const { most, least, timesRootOfRows, withMuon } = epochs;
    // Muon gets further in two thirds of the epochs.
    const length = suitsMuon && optimizer.name === 'muon' ? withMuon : timesRootOfRows;
    train.epochs = clamp(Math.round(length / Math.sqrt(rows)), least, most);
  }
  train.val_every ??= val_interval && val_interval * stepsPerEpoch;
  const decay =
    isAuto('optimizer.weight_decay') && optimizer.name === 'adamw' ? weightDecay : optimizer.weight_decay;
  const filled = {
    ...settings,
    model: { ...settings.model, ...modelSettings(config), dropout: config.dropout },
    train,
    optimizer: { ...optimizer, weight_decay: decay },
  };
  return { stepsPerEpoch, settings: withWarmup(filled, stepsPerEpoch, isAuto) };
}
