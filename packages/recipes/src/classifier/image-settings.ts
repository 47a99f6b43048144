// The settings that are `auto` for images alone: a linear probe's penalty, and the crops of a cnn.
import { type Encoding, UserError } from '@millrace/core';
import { backboneOf, readsPixels } from '@millrace/core/internal';
import type { ClassifierConfig } from '@millrace/models';
import type { IsAuto } from '../settings/auto.js';
import type { ClassifierSettings } from './settings.js';

/** The L2 penalty is this over the rows: scikit-learn's `C` is its inverse. The biases are free, and have further to go. */
const PROBE = { penalty: 64, biases: { match: '*.bias', weight_decay: 0, lr_scale: 10 } };
/** Crops repay only where each image is seen several times. */
const CROP = { belowRows: 100_000, shareOfSide: 1 / 16 };

/** Adam's decay is an L2 penalty, so this is logistic regression, whose one minimum no early stop has to find. */
function probeOptimizer(
  given: ClassifierSettings['optimizer'],
  rows: number,
  isAuto: IsAuto,
): ClassifierSettings['optimizer'] {
  if (!isAuto('optimizer.name') && given.name !== 'adam') return given;
  return {
    ...given,
    name: 'adam',
    weight_decay: isAuto('optimizer.weight_decay') ? PROBE.penalty / rows : given.weight_decay,
    groups: [...given.groups, PROBE.biases],
  };
}

export function withImageSettings(
  settings: ClassifierSettings,
  { encoding, config }: { readonly encoding: Encoding; readonly config: ClassifierConfig },
  rows: number,
  isAuto: IsAuto,
): ClassifierSettings {
  const { crop, flip = false } = settings.data;
  if (encoding.kind === 'table' || !readsPixels(encoding)) {
    if (crop || flip)
      throw new UserError(
        `data.${crop ? 'crop' : 'flip'} changes pixels, and these shards hold ${encoding.kind === 'table' ? 'a table' : "a backbone's vectors"}.`,
      );
    const isProbe = backboneOf(encoding) && config.hidden.length === 0;
    return {
      ...settings,
      data: {},
      optimizer: isProbe ? probeOptimizer(settings.optimizer, rows, isAuto) : settings.optimizer,
    };
  }
  const side = Math.min(encoding.height, encoding.width);
  if (crop !== undefined && crop >= side)
    throw new UserError(
      `data.crop cannot be ${crop}: it must be less than the images' shorter side, ${side}.`,
    );
  const suitsCrops = isAuto('data.crop') && config.channels.length > 0 && rows < CROP.belowRows;
  const chosen = crop ?? (suitsCrops ? Math.floor(side * CROP.shareOfSide) : 0);
  // What is off is left out, as in the checkpoints of runs that began without these settings.
  return { ...settings, data: { ...(chosen > 0 && { crop: chosen }), ...(flip && { flip }) } };
}
