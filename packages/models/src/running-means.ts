// Running means of scores, for the trainer and for validation.
import { readsAreCostly } from '@millrace/tensor/internal';
import type { Scores } from './model.js';

export type Metrics = Readonly<Record<string, number>>;

/** Sums that are weighted by samples, as plain data that a checkpoint can hold. */
export interface RunningMeans {
  samples: number;
  readonly sums: Record<string, number>;
}

export const emptyMeans = (): RunningMeans => ({ samples: 0, sums: {} });

export function addTo(means: RunningMeans, metrics: Metrics, samples: number): void {
  if (samples === 0) return;
  means.samples += samples;
  for (const name in metrics) means.sums[name] = (means.sums[name] ?? 0) + metrics[name] * samples;
}

export function joinMeans(parts: readonly RunningMeans[]): RunningMeans {
  const joined = emptyMeans();
  for (const { samples, sums } of parts) {
    joined.samples += samples;
    for (const name in sums) joined.sums[name] = (joined.sums[name] ?? 0) + sums[name];
  }
  return joined;
}

export function meansOf({ samples, sums }: RunningMeans): Metrics {
  return Object.fromEntries(Object.entries(sums).map(([name, total]) => [name, total / samples]));
}

/** A batch's scores while they are still on the device. */
export interface PendingScores {
  readonly scores: Scores;
  readonly samples: number;
}

/** Adds the scores to the means, and releases them. */
export async function readInto(
  means: RunningMeans,
  pending: readonly PendingScores[],
): Promise<RunningMeans> {
  const all = pending.flatMap(({ scores }) => Object.values(scores));
  try {
    const read = readsAreCostly()
      ? await Promise.all(all.map((score) => score.data()))
      : all.map((score) => score.dataSync());
    let next = 0;
    for (const { scores, samples } of pending) {
      const metrics: Record<string, number> = {};
      for (const name in scores) metrics[name] = read[next++][0];
      addTo(means, metrics, samples);
    }
    return means;
  } finally {
    for (const score of all) score.dispose();
  }
}
