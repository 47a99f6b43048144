// What the recipes share for filling in the settings that are `auto`, from the amount of data.
import { parseSettings } from '@millrace/core/internal';
import { trainerSchema } from '@millrace/train/internal';
import { AUTO } from './layers.js';
import type { CommonSettings } from './schema.js';

export type IsAuto = (key: string) => boolean;

type Loop = Pick<CommonSettings, 'train' | 'schedule'>;

export const stepsPerEpochOf = ({ train }: Loop, batches: number): number =>
  Math.ceil(batches / train.accumulate);

export const clamp = (value: number, least: number, most: number): number =>
  Math.max(least, Math.min(most, value));

export const decays = ({ name }: Loop['schedule']): boolean => name === 'cosine' || name === 'linear';

/** The defaults of a model whose recipe chooses between AdamW and Muon. Until it does, the settings are AdamW's. */
export const EITHER_OPTIMIZER = { name: AUTO, momentum: AUTO, nesterov: AUTO };

/** Takes Muon if it repays its cost in this run, unless an optimiser was named. */
export function chosenOptimizer(
  given: CommonSettings['optimizer'],
  muonRepays: boolean,
  isAuto: IsAuto,
): CommonSettings['optimizer'] {
  if (!muonRepays || !isAuto('optimizer.name')) return given;
  const own = (key: 'momentum' | 'nesterov'): unknown =>
    isAuto(`optimizer.${key}`) ? undefined : given[key];
  const optimizer = { ...given, name: 'muon', momentum: own('momentum'), nesterov: own('nesterov') };
  return parseSettings(trainerSchema, { optimizer }).optimizer;
}

/** Sets the run's length, unless it was given in steps or epochs. */
export function withSteps<Settings extends Loop>(
  settings: Settings,
  steps: number,
  isAuto: IsAuto,
): Settings {
  const isOpen = isAuto('train.steps') && settings.train.epochs === undefined;
  return isOpen ? { ...settings, train: { ...settings.train, steps } } : settings;
}

/** Fills in an `auto` warm-up: a `share` of a decaying run, up to `most` steps. */
export function withWarmup<Settings extends Loop>(
  settings: Settings,
  stepsPerEpoch: number,
  isAuto: IsAuto,
  { share = 0.05, most = 200 } = {},
): Settings {
  if (!isAuto('schedule.warmup_steps')) return settings;
  const { train, schedule } = settings;
  const length = Math.min(train.steps ?? Infinity, (train.epochs ?? Infinity) * stepsPerEpoch);
  const warmup_steps = decays(schedule) ? Math.min(most, Math.floor(length * share)) : 0;
  return { ...settings, schedule: { ...schedule, warmup_steps } };
}
