// Which precision a run's steps take. It is chosen once and kept with the run's progress.
import type { Ranks } from '@millrace/core';
import type { Model } from '@millrace/models';
import { hasFastBf16, type Precision } from '@millrace/tensor/internal';

interface Choice {
  readonly asked: Precision | 'auto';
  /** That of the run which is resumed. */
  readonly earlier?: Precision;
  readonly model: Pick<Model, 'gainsFromBf16'>;
  readonly ranks: Ranks;
}

/** Every rank calls it. `notice` is for a run in bf16. */
export async function choosePrecision({
  asked,
  earlier,
  model,
  ranks,
}: Choice): Promise<{ precision: Precision; notice?: string }> {
  // A step waits for the slowest rank.
  const isFast = (await ranks.all(hasFastBf16())).every(Boolean);
  const precision =
    asked !== 'auto' ? asked : (earlier ?? (isFast && model.gainsFromBf16 ? 'bf16' : 'float32'));
  if (precision === 'float32') return { precision };
  const notice = isFast
    ? 'Training multiplies in bf16. Weights and scores are float32, and with train.precision=float32 everything is.'
    : 'The run is set to bf16, from which this hardware gains nothing. train.precision=float32 is at least as fast here.';
  return { precision, notice };
}
