import { z } from 'zod';
import { optimizerSchema } from './optimizer.js';
import { type Goal, scheduleSchema } from './schedule.js';

const positive = z.int().min(1);

export const loopSchema = z.strictObject({
  /** Limits. With neither, the run goes on until it is interrupted. */
  steps: z.int().min(0).optional(),
  epochs: positive.optional(),
  /** Only recorded: batches come ready made. */
  batch_size: positive.optional(),
  /** Batches in one update. */
  accumulate: positive.default(1),
  /** A batch is taken in this many slices, one after another, to save memory. */
  pieces: positive.optional(),
  /** Whether the backward pass runs a deep network's blocks again, instead of keeping their activations. */
  recompute: z.boolean().optional(),
  /** Of the products in a step. `auto` keeps that of a run which is resumed. */
  precision: z.enum(['auto', 'float32', 'bf16']).default('auto'),
  clip_norm: z.number().positive().optional(),
  clip_value: z.number().positive().optional(),
  // Intervals in steps. Those left out follow from the run's length.
  log_every: positive.optional(),
  val_every: positive.optional(),
  checkpoint_every: positive.optional(),
  /** The most batches in one periodic validation. */
  val_steps: positive.optional(),
  /** What plateau and early stopping watch. A `val` figure ranks checkpoints too, and otherwise `val.loss` does. */
  monitor: z
    .string()
    .regex(/^(train|val)\.\w+$/, 'expected a name such as val.loss or train.accuracy')
    .default('val.loss'),
  goal: z.enum(['min', 'max']).optional(),
  keep_best: z.int().min(0).default(3),
  /** Stop after this many validations in a row that bring no improvement of more than `min_delta`. */
  early_stopping: positive.optional(),
  min_delta: z.number().min(0).default(0),
});

const recorded = z.record(z.string(), z.unknown()).default({});

export const trainerSchema = z.strictObject({
  seed: z.int().min(0).default(0),
  /** The network's and the data's own settings, which the trainer records and compares on resuming. */
  model: recorded,
  data: recorded,
  train: loopSchema.prefault({}),
  optimizer: optimizerSchema.prefault({}),
  schedule: scheduleSchema.prefault({}),
});
export type TrainerSettings = z.output<typeof trainerSchema>;
export type TrainerSettingsInput = z.input<typeof trainerSchema>;

export function goalOf({ train }: TrainerSettings): Goal {
  return train.goal ?? (/loss|error|perplexity/.test(train.monitor) ? 'min' : 'max');
}

/** How long a run with no limit is taken to be, for choosing its intervals. */
const NOMINAL_STEPS = 1_000_000;

/** About ten validations, and at most 20,000 lines of log. */
export function intervalsOf(
  { train }: TrainerSettings,
  totalSteps: number,
): { log: number; validation: number } {
  const length = Math.max(1, Number.isFinite(totalSteps) ? totalSteps : NOMINAL_STEPS);
  return {
    log: train.log_every ?? 10 ** Math.max(0, Math.ceil(Math.log10(length / 20_000))),
    validation:
      train.val_every ?? Math.min(5000, Number(Math.max(10, Math.ceil(length / 10)).toPrecision(1))),
  };
}
