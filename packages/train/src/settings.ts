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
    .overwrite((name) => (/^(train|val)\./.test(name) ? name : `val.${name}`))
    .regex(/^\w+\../, 'expected a name such as val.loss or train.accuracy')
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

export function partsOfMonitor(monitor: string): { side: string; name: string } {
  const [side, ...path] = monitor.split('.');
  return { side, name: path.join('.') };
}

const LOWER_IS_BETTER =
  /loss|error|perplexity|entropy|distance|(^|_)(r?mse|mae|mape|nll|ppl|bits|bpb|brier|mean_rank)($|_)/i;

/** Whether a metric, such as `loss` or `per_class.fraud.recall`, is better when it is lower or higher. */
export function goalOfMetric(name: string): Goal {
  // The other parts are the user's own words, such as a class called "error".
  const [table, ...rest] = name.split('.');
  return [table, ...rest.slice(-1)].some((part) => LOWER_IS_BETTER.test(part)) ? 'min' : 'max';
}

export function goalOf({ train }: Pick<TrainerSettings, 'train'>): Goal {
  return train.goal ?? goalOfMetric(partsOfMonitor(train.monitor).name);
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
