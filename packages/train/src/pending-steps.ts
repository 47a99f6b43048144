// Steps that the device has been given, and whose scores are not read yet. A read makes a GPU wait, so the loop runs
// ahead of its scores, and reads many at once.
import type { Cursor } from '@millrace/core';
import { type PendingScores, readInto, type RunningMeans } from '@millrace/models/internal';
import { readsAreCostly } from '@millrace/tensor/internal';
import * as tf from '@tensorflow/tfjs';

/** On a GPU, scores are read at a log line once this many steps or this much time has passed, and at the latest here. */
const READ_AFTER = { steps: 16, milliseconds: 1000, mostSteps: 1000 };

export interface LaunchedStep {
  readonly scores: PendingScores[];
  /** Of the scores that are read already. */
  readonly means: RunningMeans;
  readonly rate: number;
  readonly next: Cursor;
}

export class PendingSteps {
  private readonly steps: LaunchedStep[] = [];

  get count(): number {
    return this.steps.length;
  }

  add(step: LaunchedStep): void {
    this.steps.push(step);
  }

  /** `since` is the time of the last read. */
  isReadDue(isLogged: boolean, since: number): boolean {
    if (!readsAreCostly() || this.count >= READ_AFTER.mostSteps) return true;
    return (
      isLogged && (this.count >= READ_AFTER.steps || performance.now() - since > READ_AFTER.milliseconds)
    );
  }

  /** Gives up the steps, with all their scores in their `means`. */
  async read(): Promise<LaunchedStep[]> {
    const steps = this.steps.splice(0);
    await Promise.all(steps.map(({ scores, means }) => readInto(means, scores)));
    return steps;
  }

  dispose(): void {
    tf.dispose(this.steps.flatMap((step) => step.scores.map(({ scores }) => scores)));
  }
}
