// One update by several ranks. Each finds the gradients of its slice, weighted by its part of the samples, so
// their sum is the whole batch's gradient. Every rank applies that sum, and so keeps the same weights.
import type { Batch, Ranks } from '@millrace/core';
import { sum } from '@millrace/core/internal';
import { emptyTally, joinTallies, readInto, sliceFor, type Tally } from '@millrace/eval/internal';
import type { Model } from '@millrace/models';
import { copyOut } from '@millrace/tensor/internal';
import * as tf from '@tensorflow/tfjs';
import { applyGradients, gradientsOf, type StepPlan } from './gradient-step.js';
import type { Optimizer } from './optimizer.js';
import type { SlowKernels } from './slow-kernels.js';

export class SharedStep<B extends Batch> {
  /** All gradients end to end, so that one all-reduce sums them. */
  private readonly buffer: Float32Array;
  private readonly slots: { name: string; shape: number[]; values: Float32Array }[];

  constructor(
    private readonly model: Model<B>,
    private readonly optimizer: Optimizer,
    private readonly ranks: Ranks,
    private readonly slowKernels: SlowKernels,
  ) {
    this.buffer = new Float32Array(sum([...model.parameters.values()].map(({ size }) => size)));
    let end = 0;
    this.slots = [...model.parameters].map(([name, { shape, size }]) => ({
      name,
      shape,
      values: this.buffer.subarray(end, (end += size)),
    }));
  }

  /** Gives the whole batches' scores, and whether `signal` had aborted on any rank. If it fails, nothing has changed. */
  async take(
    batches: readonly B[],
    plan: StepPlan,
    signal: AbortSignal,
  ): Promise<{ tally: Tally; isStopped: boolean }> {
    const own = await this.fillBuffer(batches, plan);
    const reports = await this.ranks.all({ ...own, isStopped: signal.aborted });
    await this.ranks.sum(this.buffer);
    // A parameter that no rank has a gradient for is left alone, as it is by one process.
    const used = this.slots.filter((_, i) => reports.some(({ unused }) => !unused.includes(i)));
    tf.tidy(() => {
      const gradients = new Map(used.map(({ name, shape, values }) => [name, tf.tensor(values, shape)]));
      applyGradients(this.optimizer, gradients, plan);
    });
    return {
      tally: joinTallies(reports.map(({ tally }) => tally)),
      isStopped: reports.some(({ isStopped }) => isStopped),
    };
  }

  private async fillBuffer(
    batches: readonly B[],
    plan: StepPlan,
  ): Promise<{ tally: Tally; unused: number[] }> {
    const slices = batches.map((batch) => sliceFor(this.model, batch, this.ranks));
    const samples = sum(batches.map((batch) => batch.samples));
    const { gradients, unread } = this.slowKernels.watch(() =>
      gradientsOf(this.model, slices, samples, plan),
    );
    const unused: number[] = [];
    try {
      const copies = this.slots.map(async ({ name, values }, i) => {
        const gradient = gradients.get(name);
        if (gradient) return copyOut(gradient, values);
        values.fill(0);
        unused.push(i);
      });
      const [tally] = await Promise.all([readInto(emptyTally(), unread), ...copies]);
      return { tally, unused };
    } finally {
      tf.dispose([...gradients.values()]);
    }
  }
}
