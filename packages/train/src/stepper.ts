// Takes one process's steps, and replays those of a model that allows it.
import type { Batch } from '@millrace/core';
import type { Model } from '@millrace/models';
import type { PendingScores } from '@millrace/models/internal';
import { eachStep, Replayer } from '@millrace/tensor/internal';
import { layoutOf, withArrays } from './batch-layout.js';
import { gradientStep, type StepPlan, weigh } from './gradient-step.js';
import type { Optimizer } from './optimizer.js';

export class Stepper<B extends Batch> {
  readonly replayer = new Replayer();
  /** Batches that differ in these share a recording, until the model is seen to read them. */
  private readonly unread = new Set(['samples', 'next']);
  private readonly ragged: readonly string[];
  private latest: { step: number; rate: number; batches: readonly B[] } = { step: 0, rate: 0, batches: [] };

  constructor(
    private readonly model: Model<B>,
    private readonly optimizer: Optimizer,
  ) {
    this.ragged = model.raggedFields ?? [];
  }

  /** Returns the batches' scores before the update. The caller reads or disposes of them. */
  take(batches: readonly B[], plan: StepPlan): PendingScores[] {
    const { model, optimizer } = this;
    if (!this.replayer.isAllowed || this.replayer.obstacle || !model.replayable)
      return gradientStep(model, optimizer, batches, plan);
    const { step, rate, settings, ...choices } = plan;
    const { counts, shares } = weigh(batches);
    const kinds = counts.map((count, i) => (count === 0 ? 'empty' : shares[i] === 1 ? 'whole' : 'part'));
    const [arrays, parts]: [NodeJS.TypedArray[], unknown[]] = [
      [],
      batches.map((batch) => this.readPart(batch)),
    ];
    const key = layoutOf([choices, kinds, parts, kinds.includes('part') && shares], arrays);
    if (key === undefined) return gradientStep(model, optimizer, batches, plan);

    this.latest = { step, rate, batches };
    const scores = this.replayer.take(key, arrays, (inputs) => {
      let next = 0;
      const given = batches.map((batch, i) =>
        this.watched(this.withRagged(withArrays(parts[i], () => inputs[next++]) as B, i), batch),
      );
      const renewed = eachStep({ ...choices, settings }, () => ({
        step: this.latest.step,
        rate: this.latest.rate,
      }));
      const weighing = { counts, shares: (inputs.at(next) ?? shares) as Float32Array };
      return gradientStep(model, optimizer, given, renewed, weighing).map((pending) => pending.scores);
    });
    return counts.filter(Boolean).map((samples, i) => ({ scores: scores[i], samples }));
  }

  dispose(): void {
    this.replayer.dispose();
  }

  /** It keeps the batch's class, for `layoutOf` to refuse. */
  private readPart(batch: B): unknown {
    const part = Object.create(Object.getPrototypeOf(batch) as object | null) as Partial<B>;
    for (const name in batch)
      if (!this.unread.has(name) && !this.ragged.includes(name)) part[name] = batch[name];
    return part;
  }

  private withRagged(part: B, index: number): B {
    if (this.ragged.length === 0) return part;
    return eachStep(part, () => {
      const fields: Record<string, unknown> = {};
      for (const name of this.ragged) fields[name] = this.latest.batches[index][name as keyof B];
      return fields;
    });
  }

  /** Reading one of the other fields changes the keys of all later steps. */
  private watched(part: B, batch: B): B {
    for (const name of this.unread) {
      const get = (): unknown => (this.unread.delete(name), batch[name as keyof B]);
      if (!(name in part)) Object.defineProperty(part, name, { get, enumerable: true });
    }
    return part;
  }
}
