// Learning-rate schedules. Each gives the rate of PyTorch's scheduler of the same kind, after a linear warm-up.
import { z } from 'zod';

const count = z.int().min(0);

export const scheduleSchema = z
  .strictObject({
    name: z.enum(['constant', 'step', 'cosine', 'linear', 'plateau']).default('constant'),
    warmup_steps: count.default(0),
    /** Where cosine and linear end, and the least that plateau goes to. */
    min_lr: z.number().min(0).default(0),
    /** Half-waves of the cosine count as 0.5. */
    cycles: z.number().positive().default(0.5),
    /** For step: counted from step 0, warm-up included. */
    milestones: z.array(count).default([]),
    gamma: z.number().positive().default(0.1),
    // For plateau, which looks at `train.monitor` after each validation.
    factor: z.number().positive().lt(1).default(0.1),
    patience: count.default(10),
    threshold: z.number().min(0).default(1e-4),
    threshold_mode: z.enum(['rel', 'abs']).default('rel'),
    cooldown: count.default(0),
  })
  .refine(({ name, milestones }) => name !== 'step' || milestones.length > 0, {
    path: ['milestones'],
    error: 'the step schedule needs at least one',
  });
export type ScheduleSettings = z.output<typeof scheduleSchema>;

export type Goal = 'min' | 'max';

export const plateauSchema = z.object({
  /** The reduced rate, once there is one. */
  rate: z.number().optional(),
  best: z.number().optional(),
  bad: count.default(0),
  cooldown: count.default(0),
});
export type Plateau = z.output<typeof plateauSchema>;

/** PyTorch ignores a smaller cut. */
const SMALLEST_CUT = 1e-8;

export function needsLength({ name }: ScheduleSettings): boolean {
  return name === 'cosine' || name === 'linear';
}

/** The rate of the update that follows `done` of a run's `total` updates. */
export function rateAt(
  schedule: ScheduleSettings,
  lr: number,
  done: number,
  total: number,
  plateau?: Plateau,
): number {
  const { name, warmup_steps: warmup, milestones, gamma, cycles } = schedule;
  const peak = name === 'plateau' ? (plateau?.rate ?? lr) : lr;
  if (done < warmup) return (peak * done) / warmup;
  if (name === 'step') return peak * gamma ** milestones.filter((milestone) => milestone <= done).length;
  if (!needsLength(schedule)) return peak;
  const progress = Math.min(1, (done - warmup) / Math.max(1, total - warmup));
  const left = name === 'linear' ? 1 - progress : (1 + Math.cos(2 * Math.PI * cycles * progress)) / 2;
  const floor = Math.min(schedule.min_lr, peak);
  return floor + (peak - floor) * left;
}

/** A climb from the rate `from`, over the `steps` updates that follow `done` of them. */
export const rewarmSchema = z.object({ done: count, steps: z.int().min(1), from: z.number() });
export type Rewarm = z.output<typeof rewarmSchema>;

const REWARM = { share: 0.05, mostSteps: 200 };

/** For a run whose schedule was changed under it, so that its rate would jump up from `from`. */
export function rewarmFor(
  { warmup_steps }: ScheduleSettings,
  from: number,
  done: number,
  total: number,
): Rewarm {
  const left = total - done;
  const steps = Math.max(warmup_steps, Math.min(REWARM.mostSteps, REWARM.share * left));
  return { done, from, steps: Math.ceil(Math.min(steps, left / 2)) };
}

/** `rate` is the schedule's for the update that follows `done` updates. */
export function rewarmed(rate: number, done: number, rewarm?: Rewarm): number {
  if (!rewarm || done >= rewarm.done + rewarm.steps) return rate;
  return Math.min(rate, rewarm.from + ((rate - rewarm.from) * (done - rewarm.done)) / rewarm.steps);
}

/** One look at the monitored value, by the rule of ReduceLROnPlateau. */
export function afterValidation(
  schedule: ScheduleSettings,
  lr: number,
  goal: Goal,
  before: Plateau,
  value: number,
): Plateau {
  const { threshold, threshold_mode, patience, factor, min_lr } = schedule;
  const sign = goal === 'min' ? -1 : 1;
  const barOf = (best: number): number =>
    threshold_mode === 'rel' ? best * (1 + sign * threshold) : best + sign * threshold;
  const isBetter =
    before.best === undefined ? Number.isFinite(value) : sign * value > sign * barOf(before.best);
  const after = {
    rate: before.rate,
    best: isBetter ? value : before.best,
    bad: isBetter || before.cooldown > 0 ? 0 : before.bad + 1,
    cooldown: Math.max(0, before.cooldown - 1),
  };
  if (after.bad <= patience) return after;
  const rate = before.rate ?? lr;
  const lower = Math.max(rate * factor, min_lr);
  return {
    ...after,
    rate: rate - lower > SMALLEST_CUT ? lower : before.rate,
    bad: 0,
    cooldown: schedule.cooldown,
  };
}
