import { type Batch, randomFor, toPull } from '@millrace/core';
import type { Model, Scores } from '@millrace/models';
import * as tf from '@tensorflow/tfjs';
import type { Observable } from 'rxjs';

export type Metrics = Readonly<Record<string, number>>;

/** Sums that are weighted by samples, as plain data that a checkpoint can hold. */
export interface Tally {
  samples: number;
  readonly sums: Record<string, number>;
}

export const emptyTally = (): Tally => ({ samples: 0, sums: {} });

export function addTo(tally: Tally, metrics: Metrics, samples: number): void {
  if (samples === 0) return;
  tally.samples += samples;
  for (const name in metrics) tally.sums[name] = (tally.sums[name] ?? 0) + metrics[name] * samples;
}

export function meansOf({ samples, sums }: Tally): Metrics {
  return Object.fromEntries(Object.entries(sums).map(([name, total]) => [name, total / samples]));
}

export function readScores(scores: Scores): Metrics {
  return Object.fromEntries(Object.entries(scores).map(([name, tensor]) => [name, tensor.dataSync()[0]]));
}

/** The means of a model's scores over all the batches' samples. Aborting `signal` stops it early. */
export async function meanScores<B extends Batch>(
  model: Model<B>,
  batches: Observable<B>,
  signal?: AbortSignal,
): Promise<Metrics> {
  const tally = emptyTally();
  const context = { training: false, random: () => randomFor('validation', tally.samples) };
  for await (const batch of toPull(batches, signal)) {
    addTo(
      tally,
      tf.tidy(() => readScores(model.score(batch, context))),
      batch.samples,
    );
  }
  return meansOf(tally);
}
