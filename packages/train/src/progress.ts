// Everything about a run's position that is not a tensor, as plain data for the checkpoint.
import type { Metrics } from '@millrace/models';
import { emptyMeans } from '@millrace/models/internal';
import { z } from 'zod';
import { afterValidation, plateauSchema, rewarmSchema } from './schedule.js';
import { goalOf, type TrainerSettings } from './settings.js';

const count = z.int().min(0);
// JSON has no NaN, which a metric other than the loss may be.
const means = z.object({ samples: z.number(), sums: z.record(z.string(), z.number().catch(NaN)) });

export const progressSchema = z.object({
  step: count,
  cursor: z.object({ epoch: count, position: count }),
  steps_in_epoch: count,
  /** The rate of the last update. */
  lr: z.number(),
  /** What `train.precision` came to. */
  precision: z.enum(['float32', 'bf16']).default('float32'),
  /** False between a step and its validation and log line. */
  reviewed: z.boolean(),
  since_log: means,
  since_validation: means,
  since_epoch: means.default(emptyMeans),
  /** The finished epoch with the lowest mean training loss. A tie goes to the earlier. */
  best_epoch: z.object({ epoch: count, loss: z.number() }).optional(),
  plateau: plateauSchema,
  rewarm: rewarmSchema.optional(),
  /** For early stopping: the best value so far, and how many validations have failed to beat it. */
  stall: z.object({ best: z.number().optional(), count }),
  /** The checkpoints kept for their value of `ranked_by`, best first. */
  best: z.array(z.object({ step: count, value: z.number() })),
  /** Such as `val.loss`. Where it is missing, it is `train.monitor`. */
  ranked_by: z.string().optional(),
  /** The value of `ranked_by` at step 0, if that was validated, until a later step beats it. */
  unbeaten_start: z.number().optional(),
  /** Steps that were best by an earlier measure. Their checkpoints stay. */
  formerly_best: z.array(count),
});
export type Progress = z.output<typeof progressSchema>;

export function freshProgress(step = 0, epoch = 0): Progress {
  return {
    step,
    cursor: { epoch, position: 0 },
    steps_in_epoch: 0,
    lr: 0,
    precision: 'float32',
    reviewed: true,
    since_log: emptyMeans(),
    since_validation: emptyMeans(),
    since_epoch: emptyMeans(),
    plateau: { bad: 0, cooldown: 0 },
    stall: { count: 0 },
    best: [],
    formerly_best: [],
  };
}

function retireBest(progress: Progress): void {
  progress.formerly_best.push(...progress.best.map(({ step }) => step));
  progress.best = [];
  delete progress.unbeaten_start;
}

/** For when the monitored value is no longer comparable with its past. */
export function restartRanking(progress: Progress): void {
  retireBest(progress);
  progress.stall = { count: 0 };
  progress.plateau = { rate: progress.plateau.rate, bad: 0, cooldown: 0 };
}

const signOf = (settings: TrainerSettings): number => (goalOf(settings) === 'min' ? 1 : -1);

/**
 * Enters the present step among the best. Once the list is full, it must be strictly better than one. A training
 * figure goes on improving while a network overfits, so where one is monitored, the validation loss ranks instead.
 * Step 0 is not entered: those weights are stored already, and whoever names the run wants what it trained.
 */
export function updateBest(
  progress: Progress,
  settings: TrainerSettings,
  monitored: number,
  val?: Metrics,
): void {
  const { monitor, keep_best } = settings.train;
  const [name, value, sign] =
    monitor.startsWith('train.') && val && 'loss' in val
      ? ['val.loss', val.loss, 1]
      : [val ? monitor : monitor.replace('val.', 'train.'), monitored, signOf(settings)];
  if (val && name !== (progress.ranked_by ?? monitor)) retireBest(progress);
  progress.ranked_by = name;
  if (!Number.isFinite(value)) return;
  if (progress.step === 0) return void (progress.unbeaten_start = value);
  if (sign * (value - (progress.unbeaten_start ?? NaN)) < 0) delete progress.unbeaten_start;
  progress.best = [...progress.best, { step: progress.step, value }]
    .sort((a, b) => sign * (a.value - b.value))
    .slice(0, keep_best);
}

/** Shows the monitored value to the plateau schedule and to early stopping. */
export function watch(progress: Progress, settings: TrainerSettings, value: number): void {
  const { schedule, optimizer, train } = settings;
  if (schedule.name === 'plateau') {
    progress.plateau = afterValidation(schedule, optimizer.lr, goalOf(settings), progress.plateau, value);
  }
  const { best, count } = progress.stall;
  const improves =
    Number.isFinite(value) && (best === undefined || signOf(settings) * (best - value) > train.min_delta);
  progress.stall = improves ? { best: value, count: 0 } : { best, count: count + 1 };
}
