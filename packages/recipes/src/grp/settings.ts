// GRP's settings, and how those that are `auto` follow from the amount of data.
import { DEFAULT_GRP } from '@millrace/models/internal';
import { z } from 'zod';
import { AUTO } from '../settings/layers.js';
import { commonSchema } from '../settings/schema.js';
import { clamp, type IsAuto, stepsPerEpochOf, withSteps, withWarmup } from '../settings/auto.js';

export const grpSchema = commonSchema.extend({
  model: z.strictObject({ hidden_size: z.int().min(1).max(1024), num_layers: z.int().min(1).max(8) }),
  data: z.strictObject({
    shuffle_seats: z.boolean().optional(),
    /** These two are for the logs that Mortal's config names. */
    east_only: z.boolean().optional(),
    players: z.literal([3, 4]).optional(),
  }),
  reward: z.strictObject({
    pts: z.array(z.number()).min(3).max(4).optional(),
    uniform_init: z.boolean().default(false),
  }),
});
export type GrpSettings = z.output<typeof grpSchema>;

export const GRP_DEFAULTS = {
  model: { hidden_size: DEFAULT_GRP.hiddenSize, num_layers: DEFAULT_GRP.layers },
  data: { shuffle_seats: AUTO },
  train: { batch_size: 512, steps: AUTO, val_steps: 200 },
  optimizer: { name: 'adamw', lr: 3e-3 },
  schedule: { name: 'cosine', warmup_steps: AUTO },
  reward: { pts: AUTO },
};

/** Mortal's own recipe, with the values of its example config. */
export const MORTAL_PRESET = {
  data: { shuffle_seats: false },
  train: { batch_size: 512, steps: null, val_every: 2000, checkpoint_every: 2000, val_steps: 400 },
  optimizer: { name: 'adamw', lr: 1e-5 },
  schedule: { name: 'constant', warmup_steps: 0 },
};

/** From here on, knowing who deals gains more than 24 times the games do. docs/grp.md has the measurements. */
const GAMES_TO_KEEP_SEATS = 50_000;
const [MOST_EPOCHS, EPOCHS_TIMES_ROOT_OF_GAMES] = [50, 2500];

export function resolveAuto(
  settings: GrpSettings,
  games: number,
  batchesPerEpoch: number,
  isAuto: IsAuto,
): GrpSettings {
  const stepsPerEpoch = stepsPerEpochOf(settings, batchesPerEpoch);
  // A hundred times the games get ten times the steps, and every game is seen at least once.
  const epochs = clamp(Math.round(EPOCHS_TIMES_ROOT_OF_GAMES / Math.sqrt(games)), 1, MOST_EPOCHS);
  const data = {
    ...settings.data,
    shuffle_seats: settings.data.shuffle_seats ?? games < GAMES_TO_KEEP_SEATS,
  };
  return withWarmup(withSteps({ ...settings, data }, epochs * stepsPerEpoch, isAuto), stepsPerEpoch, isAuto);
}
