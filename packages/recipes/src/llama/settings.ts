// Llama's settings and presets. Sizes have llama2.c's names.
import type { Llama } from '@millrace/models';
import { llamaConfigSchema } from '@millrace/models/internal';
import { z } from 'zod';
import { AUTO } from '../settings/layers.js';
import { commonSchema, dropoutRate } from '../settings/schema.js';
import {
  chosenOptimizer,
  clamp,
  decays,
  EITHER_OPTIMIZER,
  type IsAuto,
  stepsPerEpochOf,
  withSteps,
  withWarmup,
} from '../settings/auto.js';
import { loraSchema } from './lora.js';

export const llamaSchema = commonSchema.extend({
  model: z.strictObject({
    ...llamaConfigSchema.partial().shape,
    ...llamaConfigSchema.pick({ dim: true, n_layers: true }).shape,
    dropout: dropoutRate,
    init: z.enum(['llama2.c', 'candle']),
  }),
  data: z
    .strictObject({
      /** The tokens in a row of a batch. */
      window: z.int().min(1).optional(),
      /** Neither attention nor positions cross from one document to the next. */
      packing: z.boolean().optional(),
      /** The id that opens a document, in place of the tokenizer's. */
      separator: z.int().min(0).optional(),
    })
    .prefault({}),
  lora: loraSchema,
  /** `eval`, and the end of a run, score this many windows, from all over a split. */
  eval: z.strictObject({ windows: z.int().min(1).optional() }),
});
export type LlamaSettings = z.output<typeof llamaSchema>;

/** For a new network, where the settings leave them open. Weights bring their own. */
export const NEW_NETWORK = { n_heads: 4, max_seq_len: 64 };

/** nanoGPT's recipe for the CPU, with Muon and a length that follows from the data. */
export const LLAMA_DEFAULTS = {
  model: { dim: 128, n_layers: 4, dropout: 0, init: 'llama2.c' },
  data: { packing: true },
  train: { batch_size: 12, steps: AUTO, clip_norm: 1, val_steps: 20 },
  optimizer: { ...EITHER_OPTIMIZER, lr: AUTO, betas: [0.9, 0.99], weight_decay: 0.1, decay: 'matrices' },
  schedule: { name: 'cosine', warmup_steps: AUTO, min_lr: AUTO },
  eval: { windows: 2048 },
};

const STORIES_15M = {
  dim: 288,
  hidden_dim: 768,
  n_layers: 6,
  n_heads: 6,
  n_kv_heads: 6,
  vocab_size: 32_000,
  max_seq_len: 256,
};
const LLAMA2C_LOOP = { batch_size: 128, steps: 100_000, val_every: 2000, val_steps: 100 };
const LLAMA2C_SCHEDULE = { warmup_steps: 1000, min_lr: 0 };

/** None of these tools keeps documents apart. */
const UNPACKED = { packing: false };

export const LLAMA_PRESETS = {
  // candle's training.rs, which never ends.
  tiny: {
    model: { ...STORIES_15M, tied: false, init: 'candle' },
    data: UNPACKED,
    train: { batch_size: 32, steps: null, clip_norm: null, val_every: 100, val_steps: 50 },
    optimizer: { name: 'adamw', lr: 1e-3, betas: [0.9, 0.999], weight_decay: 0.01, decay: 'all' },
    schedule: { name: 'constant', warmup_steps: 0 },
  },
  '260k': {
    model: {
      dim: 64,
      hidden_dim: 172,
      n_layers: 5,
      n_heads: 8,
      n_kv_heads: 4,
      vocab_size: 512,
      max_seq_len: 512,
      dropout: 0.05,
    },
    data: UNPACKED,
    train: LLAMA2C_LOOP,
    optimizer: { name: 'adamw', lr: 1e-3, weight_decay: 0.01 },
    schedule: LLAMA2C_SCHEDULE,
  },
  // llama2.c's 4 batches of 128 as 16 of 32: the same update in a quarter of the memory.
  '15m': {
    model: STORIES_15M,
    data: UNPACKED,
    train: { ...LLAMA2C_LOOP, batch_size: 32, accumulate: 16, val_steps: 400 },
    optimizer: { name: 'adamw', lr: 5e-4, betas: [0.9, 0.95] },
    schedule: LLAMA2C_SCHEDULE,
  },
  shakespeare: {
    model: { dim: 128, hidden_dim: 352, n_layers: 4, n_heads: 4, max_seq_len: 64 },
    data: UNPACKED,
    train: { steps: 2000, val_every: 250 },
    optimizer: { name: 'adamw', lr: 1e-3 },
    schedule: { warmup_steps: 100, min_lr: 1e-4 },
  },
};

const [EPOCHS, LEAST_STEPS, MOST_STEPS] = [2, 200, 20_000];
const [MOST_WARMUP_STEPS, LAST_RATE_SHARE] = [100, 0.1];
const [MUON_RATE, OTHER_RATE] = [3e-3, 1e-3];
/** Muon's work in a step grows with the width and not with the batch. With fewer tokens it would double the step. */
const LEAST_TOKENS_PER_WIDTH = 3;

/** The settings as a checkpoint records them. A window that is the whole context goes without saying, as does no packing. */
function describing({ config, window }: Llama, given: LlamaSettings): LlamaSettings {
  const data = {
    ...given.data,
    packing: given.data.packing || undefined,
    window: window === config.max_seq_len ? undefined : window,
  };
  return { ...given, model: { ...given.model, ...config }, data };
}

export function resolveAuto(
  given: LlamaSettings,
  network: Llama,
  batchesPerEpoch: number,
  isAuto: IsAuto,
): LlamaSettings {
  const settings = describing(network, given);
  const { schedule, model, train } = settings;
  const tokens = train.batch_size * train.accumulate * network.window;
  const chosen = chosenOptimizer(settings.optimizer, tokens >= LEAST_TOKENS_PER_WIDTH * model.dim, isAuto);
  const usualRate = chosen.name === 'muon' ? MUON_RATE : OTHER_RATE;
  const optimizer = isAuto('optimizer.lr') ? { ...chosen, lr: usualRate } : chosen;
  const stepsPerEpoch = stepsPerEpochOf(settings, batchesPerEpoch);
  const steps = clamp(EPOCHS * stepsPerEpoch, LEAST_STEPS, MOST_STEPS);
  const min_lr =
    decays(schedule) && isAuto('schedule.min_lr') ? optimizer.lr * LAST_RATE_SHARE : schedule.min_lr;
  const filled = withSteps({ ...settings, optimizer, schedule: { ...schedule, min_lr } }, steps, isAuto);
  return withWarmup(filled, stepsPerEpoch, isAuto, { most: MOST_WARMUP_STEPS });
}
