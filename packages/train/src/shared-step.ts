// One update by several ranks. Each finds the gradients of its slice, weighted by its part of the samples, so
// their sum is the whole batch's gradient. Every rank applies that sum, and so keeps the same weights. State
// that a step changes itself, such as a batch norm's moving mean, becomes the mean over the ranks in the same way.
import type { Batch, Ranks } from '@millrace/core';
import { sum } from '@millrace/core/internal';
import { emptyMeans, joinMeans, readInto, type RunningMeans } from '@millrace/models/internal';
import { viewValues } from '@millrace/tensor/internal';
import * as tf from '@tensorflow/tfjs';
import { applyGradients, gradientsOf, type StepPlan, weigh } from './gradient-step.js';
import { piecesOf } from './job-data.js';
import type { TrainJob } from './job.js';
import type { Optimizer } from './optimizer.js';
import type { SlowKernels } from './slow-kernels.js';

export class SharedStep<B extends Batch> {
  /** All gradients end to end, so that one all-reduce sums them. */
  private readonly buffer: Float32Array;
  private readonly slots: { name: string; variable: tf.Variable; values: Float32Array }[];

  constructor(
    private readonly job: Pick<TrainJob<B>, 'model' | 'data'>,
    private readonly optimizer: Optimizer,
    private readonly ranks: Ranks,
    private readonly slowKernels: SlowKernels,
  ) {
    const { parameters } = job.model;
    this.buffer = new Float32Array(sum([...parameters.values()].map(({ size }) => size)));
    let end = 0;
    this.slots = [...parameters].map(([name, variable]) => ({
      name,
      variable,
      values: this.buffer.subarray(end, (end += variable.size)),
    }));
  }

  /** Gives the whole batches' scores, and whether `signal` had aborted on any rank. If it fails, nothing has changed. */
  async take(
    batches: readonly B[],
    plan: StepPlan,
    signal: AbortSignal,
  ): Promise<{ means: RunningMeans; isStopped: boolean }> {
    const own = await this.fillBuffer(batches, plan);
    const reports = await this.ranks.all({ ...own, isStopped: signal.aborted });
    await this.ranks.sum(this.buffer);
    // A parameter that no rank has a gradient for is left alone, as it is by one process.
    const used = this.slots.filter((_, i) => reports.some(({ unused }) => !unused.includes(i)));
    tf.tidy(() => {
      const gradients = new Map<string, tf.Tensor>();
      for (const { name, variable, values } of used) {
        if (variable.trainable) gradients.set(name, tf.tensor(values, variable.shape));
        else variable.assign(variable.add(tf.tensor(values, variable.shape)));
      }
      applyGradients(this.optimizer, gradients, plan);
    });
    return {
      means: joinMeans(reports.map(({ means }) => means)),
      isStopped: reports.some(({ isStopped }) => isStopped),
    };
  }

  private async fillBuffer(
    batches: readonly B[],
    plan: StepPlan,
  ): Promise<{ means: RunningMeans; unused: number[] }> {
    const { model } = this.job;
    const slices = piecesOf(this.job, batches, plan.settings, this.ranks);
    const [samples, ownSamples] = [batches, slices].map((all) => sum(all.map((batch) => batch.samples)));
    const state = this.slots.filter(({ variable }) => !variable.trainable);
    const before = state.map(({ variable }) => variable.clone());
    const { gradients, pending } = this.slowKernels.watch(() =>
      gradientsOf(model, slices, weigh(slices, samples), plan),
    );
    // The change of state travels as a gradient does, and is undone until all ranks have theirs.
    for (const [i, { name, variable }] of state.entries()) {
      if (variable.dataId === before[i].dataId) continue;
      gradients.set(
        name,
        tf.tidy(() => variable.sub(before[i]).mul(ownSamples / samples)),
      );
      variable.assign(before[i]);
    }
    tf.dispose(before);
    const unused: number[] = [];
    try {
      const copies = this.slots.map(async ({ name, values }, i) => {
        const gradient = gradients.get(name);
        if (gradient) return values.set(await viewValues(gradient));
        values.fill(0);
        unused.push(i);
      });
      const [means] = await Promise.all([readInto(emptyMeans(), pending), ...copies]);
      return { means, unused };
    } finally {
      tf.dispose([...gradients.values()]);
    }
  }
}
