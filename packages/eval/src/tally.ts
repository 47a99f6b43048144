// Running means of scores, for the trainer and for validation.
import type { Scores } from '@millrace/models';
import * as tf from '@tensorflow/tfjs';
import type { Metrics } from './means.js';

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

export function joinTallies(tallies: readonly Tally[]): Tally {
  const joined = emptyTally();
  for (const { samples, sums } of tallies) {
    joined.samples += samples;
    for (const name in sums) joined.sums[name] = (joined.sums[name] ?? 0) + sums[name];
  }
  return joined;
}

export function meansOf({ samples, sums }: Tally): Metrics {
  return Object.fromEntries(Object.entries(sums).map(([name, total]) => [name, total / samples]));
}

/** A batch's scores while they are still on the device. */
export interface Unread {
  readonly scores: Scores;
  readonly samples: number;
}

/** Adds the scores to a tally, and releases them. */
export async function readInto(tally: Tally, unread: readonly Unread[]): Promise<Tally> {
  try {
    const read = await Promise.all(
      unread.map(({ scores }) => Promise.all(Object.values(scores).map((score) => score.data()))),
    );
    unread.forEach(({ scores, samples }, i) =>
      addTo(tally, Object.fromEntries(Object.keys(scores).map((name, j) => [name, read[i][j][0]])), samples),
    );
    return tally;
  } finally {
    tf.dispose(unread.map(({ scores }) => scores));
  }
}
