// The training loop, for any model: begin or resume, then step, review and save until a limit or a signal.
import { join } from 'node:path';
import { type Batch, type Cursor, fromPull, type Ranks, toPull, UserError } from '@millrace/core';
import { ALONE, parseSettings } from '@millrace/core/internal';
import type { Metrics } from '@millrace/eval';
import { addTo, emptyTally, meansOf, readInto, type Tally, type Unread } from '@millrace/eval/internal';
import { loadWeights, readWeights } from '@millrace/models';
import { findNonFinite } from '@millrace/models/internal';
import { keepPace, readsAreCostly } from '@millrace/tensor/internal';
import * as tf from '@tensorflow/tfjs';
import { filter, type Observable } from 'rxjs';
import { gradientStep } from './gradient-step.js';
import type { StepEvent, TrainEvent, TrainJob } from './job.js';
import { Optimizer } from './optimizer.js';
import { freshProgress, rank, watch } from './progress.js';
import { type Checkpoint, identitySchema, requireSavable, WEIGHTS_FILE } from './run/checkpoint.js';
import { type Resumed, resumeFrom } from './run/resume.js';
import { latestCheckpoint, RunFolder } from './run/run-folder.js';
import { needsLength, rateAt, rewarmed, rewarmFor } from './schedule.js';
import { intervalsOf, trainerSchema, type TrainerSettings } from './settings.js';
import { followFirstRank, requireSameJob } from './shared-start.js';
import { SharedStep } from './shared-step.js';
import { SlowKernels } from './slow-kernels.js';

/** Without `train.checkpoint_every`, no more than this much work is ever unsaved. */
const SAVE_AFTER_MS = 60_000;

/** On a GPU, scores are read at a log line once this many steps or this much time has passed, and at the latest here. */
const READ_AFTER = { steps: 16, milliseconds: 1000, mostSteps: 1000 };

/** A step that the device has been given, and whose scores are not read yet. */
interface Launched {
  readonly scores: Unread[];
  /** Those that are read already. */
  readonly tally: Tally;
  readonly rate: number;
  readonly next: Cursor;
}

type Events = AsyncGenerator<TrainEvent, void>;

function checked<B extends Batch>(batch: B): B {
  if (batch.samples >= 0 && batch.next) return batch;
  throw new UserError(
    'A training batch must have "samples", the number of terms that its loss is the mean of, and "next", the cursor that follows it.',
  );
}

class Trainer<B extends Batch> {
  private progress = freshProgress();
  private totalSteps = Infinity;
  private intervals = { log: 1, validation: 1 };
  private lastSaved: Pick<Checkpoint, 'path' | 'step'> | undefined;
  private isSaved = false;
  private savedAt = performance.now();
  private readonly launched: Launched[] = [];
  /** The clock starts once data flows, and stops for validation and saving. */
  private readonly timed = { samples: 0, milliseconds: 0, since: NaN };
  private readonly slowKernels = new SlowKernels();
  private readonly ranks: Ranks;
  private readonly shared: SharedStep<B> | undefined;
  /** Several ranks stop only once all have heard that one was asked to, which is at the same step. */
  private readonly agreed = new AbortController();
  private readonly signal: AbortSignal;

  constructor(
    private readonly job: TrainJob<B>,
    private readonly settings: TrainerSettings,
    private readonly optimizer: Optimizer,
    /** Only rank 0 has it. */
    private readonly folder: RunFolder | undefined,
    private readonly asked: AbortSignal,
  ) {
    this.ranks = job.ranks ?? ALONE;
    this.shared =
      this.ranks.size > 1 ? new SharedStep(job.model, optimizer, this.ranks, this.slowKernels) : undefined;
    this.signal = this.shared ? this.agreed.signal : asked;
  }

  async *run(): Events {
    yield* this.begin();
    const batches = toPull(this.job.data.batches(this.progress.cursor), this.signal);
    try {
      if (!this.progress.reviewed) yield* this.review();
      while (!this.isOver && !this.signal.aborted) {
        const group = yield* this.nextGroup(batches);
        if (this.signal.aborted) break;
        yield* this.launch(group);
        if (this.isReadDue) yield* this.settle();
        else await keepPace();
      }
      yield* this.settle();
    } finally {
      tf.dispose(this.launched.flatMap((step) => step.scores.map(({ scores }) => scores)));
      await batches.return();
    }
    if (!this.isSaved) yield* this.save();
    const { step, reviewed } = this.progress;
    yield {
      type: 'end',
      reason:
        !this.isOver || !reviewed ? 'interrupted' : step >= this.totalSteps ? 'finished' : 'stopped-early',
      step,
      perSecond: (1000 * this.timed.samples) / this.timed.milliseconds || 0,
      weights: join(this.lastSaved?.path ?? '', WEIGHTS_FILE),
      bestStep: this.progress.ranked_by?.startsWith('val.') ? this.progress.best.at(0)?.step : undefined,
      bestEpoch: this.progress.best_epoch,
    };
  }

  private get isOver(): boolean {
    const { step, stall } = this.progress;
    return step >= this.totalSteps || stall.count >= (this.settings.train.early_stopping ?? Infinity);
  }

  private async *restore(
    folder: RunFolder,
    stepsPerEpoch: number,
  ): AsyncGenerator<TrainEvent, { savedAt?: string; resumed?: Resumed }> {
    const { job, settings } = this;
    const foreign = await job.takeOver?.();
    const { checkpoint, damaged = [] } = foreign ? {} : await latestCheckpoint(folder.path);
    const resumed = checkpoint && resumeFrom(checkpoint, job, settings);
    const state = foreign ?? checkpoint;
    if (state) {
      loadWeights(job.model.parameters, state.weights, state.path);
      this.optimizer.restore(state.optimizer);
      this.progress = resumed?.progress ?? freshProgress(state.step, Math.ceil(state.step / stepsPerEpoch));
    }
    const superseded = foreign && (await folder.supersede());
    if (foreign)
      yield { type: 'notice', message: `Taking over from ${foreign.path} at step ${foreign.step}.` };
    if (superseded)
      yield { type: 'notice', message: `The run's earlier checkpoints were moved to ${superseded}.` };
    for (const { path, message } of damaged) {
      yield { type: 'warning', message: `${message} Falling back to the checkpoint of step ${state?.step}.` };
      await folder.setAside(path);
    }
    this.lastSaved = checkpoint && { path: checkpoint.path, step: checkpoint.step };
    this.isSaved = checkpoint !== undefined;
    return { savedAt: checkpoint?.record.saved_at, resumed };
  }

  private lengthFrom(stepsPerEpoch: number): number {
    const { step, cursor, steps_in_epoch } = this.progress;
    const { steps = Infinity, epochs = Infinity } = this.settings.train;
    return Math.min(steps, step - steps_in_epoch + (epochs - cursor.epoch) * stepsPerEpoch);
  }

  private scheduledRate(done: number): number {
    const { schedule, optimizer } = this.settings;
    return rateAt(schedule, optimizer.lr, done, this.totalSteps, this.progress.plateau);
  }

  /** Takes on what has changed since the checkpoint, and returns what to say of it. */
  private adopt({ changes, isRescheduled, notices }: Resumed): string[] {
    const { progress, totalSteps } = this;
    if (this.isOver && changes.length > 0) {
      const way = progress.step < totalSteps ? 'a higher train.early_stopping' : 'more --steps';
      throw new UserError(
        `${this.job.out} has ended at step ${progress.step}, so nothing would come of this: ${changes.join(', ')}. ` +
          `Give another --out for a new run, or ${way} to go on with this one.`,
      );
    }
    if (!isRescheduled || this.scheduledRate(progress.step) <= progress.lr) return notices;
    progress.rewarm = rewarmFor(this.settings.schedule, progress.lr, progress.step, totalSteps);
    const end = progress.step + progress.rewarm.steps;
    return [
      ...notices,
      `The rate warms up from ${progress.lr.toExponential(1)} to the new schedule's by step ${end}.`,
    ];
  }

  private async *begin(): Events {
    const { job, settings, folder } = this;
    const stepsPerEpoch = Math.ceil(job.data.batchesPerEpoch / settings.train.accumulate);
    const { savedAt, resumed } = folder ? yield* this.restore(folder, stepsPerEpoch) : {};
    this.totalSteps = this.lengthFrom(stepsPerEpoch);
    const notices = resumed ? this.adopt(resumed) : [];
    const { trainedRows } = job.data;
    if (trainedRows) await folder?.keepTrainedRows((path) => trainedRows.write(path));
    if (this.shared)
      this.progress = await followFirstRank(this.ranks, job.model.parameters, this.optimizer, this.progress);
    const { step, reviewed } = this.progress;
    this.totalSteps = this.lengthFrom(stepsPerEpoch);
    this.intervals = intervalsOf(settings, this.totalSteps);
    const loggedThrough = reviewed ? step : step - 1;
    yield { type: 'start', step, totalSteps: this.totalSteps, settings, loggedThrough, savedAt };
    for (const message of notices) yield { type: 'notice', message };
  }

  /** One update's batches, which never span two epochs. If the data fails, the work so far is saved. */
  private async *nextGroup(batches: AsyncIterator<B, void>): AsyncGenerator<TrainEvent, B[]> {
    const group: B[] = [];
    try {
      while (group.length < this.settings.train.accumulate && group.at(-1)?.next.position !== 0) {
        const batch = await batches.next();
        if (!batch.done) group.push(checked(batch.value));
        else if (this.signal.aborted) break;
        else
          throw new UserError(
            `The training batches ended after step ${this.progress.step}. They must go on until the run ends.`,
          );
      }
    } catch (error) {
      yield* this.settle();
      if (!this.isSaved && this.progress.step > 0) yield* this.save();
      throw error;
    }
    return group;
  }

  /** If another rank fails, the work so far is saved. */
  private async *launch(group: readonly B[]): Events {
    const { progress, settings, launched } = this;
    this.timed.since ||= performance.now();
    const step = progress.step + launched.length;
    const rate = rewarmed(this.scheduledRate(step), step, progress.rewarm);
    const [plan, { next }] = [{ settings, step, rate }, group[group.length - 1]];
    if (!this.shared) {
      const scores = this.slowKernels.watch(() => gradientStep(this.job.model, this.optimizer, group, plan));
      launched.push({ scores, tally: emptyTally(), rate, next });
      return;
    }
    try {
      const { tally, isStopped } = await this.shared.take(group, plan, this.asked);
      launched.push({ scores: [], tally, rate, next });
      if (isStopped) this.agreed.abort();
    } catch (error) {
      if (!this.isSaved && progress.step > 0) yield* this.save();
      throw error;
    }
  }

  /** Always where the weights are needed as they are now: for a validation or a checkpoint. */
  private get isReadDue(): boolean {
    const { intervals, launched } = this;
    const step = this.progress.step + launched.length;
    if (
      this.shared ||
      !readsAreCostly() ||
      step >= this.totalSteps ||
      step % intervals.validation === 0 ||
      this.isSaveDue(step)
    )
      return true;
    const hasWaited =
      launched.length >= READ_AFTER.steps || performance.now() - this.timed.since > READ_AFTER.milliseconds;
    return (hasWaited && step % intervals.log === 0) || launched.length >= READ_AFTER.mostSteps;
  }

  private isSaveDue(step: number): boolean {
    const every = this.settings.train.checkpoint_every;
    if (every) return step % every === 0;
    return (
      step >= this.totalSteps ||
      step % this.intervals.validation === 0 ||
      performance.now() - this.savedAt > SAVE_AFTER_MS
    );
  }

  /** Reads the launched steps' scores, and records and reviews each step in turn. */
  private async *settle(): Events {
    const steps = this.launched.splice(0);
    if (steps.length === 0) return;
    const tallies = await Promise.all(steps.map(({ scores, tally }) => readInto(tally, scores)));
    for (const [i, step] of steps.entries()) {
      yield this.record(step, meansOf(tallies[i]), tallies[i].samples);
      const isNewest = i === steps.length - 1;
      if (isNewest) this.timed.milliseconds += performance.now() - this.timed.since;
      yield* this.review(isNewest);
    }
    for (const message of this.slowKernels.warnings(this.isOver)) yield { type: 'warning', message };
    this.timed.since = performance.now();
  }

  private record({ rate, next }: Launched, scores: Metrics, samples: number): StepEvent {
    const { progress } = this;
    if (samples > 0 && !Number.isFinite(scores.loss))
      throw this.diverged(`the loss is ${scores.loss}`, progress.step + 1);
    progress.step++;
    progress.cursor = next;
    progress.steps_in_epoch = progress.cursor.position === 0 ? 0 : progress.steps_in_epoch + 1;
    progress.lr = rate;
    progress.reviewed = this.isSaved = false;
    addTo(progress.since_log, scores, samples);
    addTo(progress.since_validation, scores, samples);
    addTo(progress.since_epoch, scores, samples);
    this.timed.samples += samples;
    return { type: 'step', step: progress.step, loss: scores.loss, lr: rate, samples };
  }

  /** What follows a step: validation, a log line and a checkpoint, whichever are due. */
  private async *review(hasItsWeights = true): Events {
    const { progress, settings } = this;
    const { step, lr } = progress;
    const isScheduled = step % this.intervals.validation === 0;
    const isLast = step >= this.totalSteps;
    let val: Metrics | undefined;
    if (isScheduled || isLast) {
      val = yield* this.validate();
      if (!val) return;
      const train = meansOf(progress.since_validation);
      const value = this.monitored({ train, val });
      rank(progress, settings, value, this.job.validate && val);
      // An extra validation at the last step must not change how a run goes on when it is made longer.
      if (isScheduled) {
        watch(progress, settings, value);
        progress.since_validation = emptyTally();
      }
      yield { type: 'validation', step, lr, train, val };
    }
    if (val || step % this.intervals.log === 0) {
      yield { type: 'log', step, epoch: progress.cursor.epoch, lr, train: meansOf(progress.since_log), val };
      progress.since_log = emptyTally();
    }
    if (progress.cursor.position === 0) {
      const [epoch, train] = [progress.cursor.epoch - 1, meansOf(progress.since_epoch)];
      if (train.loss < (progress.best_epoch?.loss ?? Infinity))
        progress.best_epoch = { epoch, loss: train.loss };
      progress.since_epoch = emptyTally();
      yield { type: 'epoch', epoch, step, lr, train };
    }
    progress.reviewed = true;
    this.isSaved = false;
    if (hasItsWeights && (this.isSaveDue(step) || progress.best.some((best) => best.step === step)))
      yield* this.save();
  }

  /** `undefined` if it was interrupted. If it fails, the work so far is saved. */
  private async *validate(): AsyncGenerator<TrainEvent, Metrics | undefined> {
    let val: Metrics;
    try {
      const { job, settings, ranks, asked } = this;
      const own = await job.validate?.(
        settings.train.val_steps,
        this.signal.aborted ? this.signal : asked,
        ranks,
      );
      const reports = await ranks.all({ val: own ?? {}, isStopped: asked.aborted });
      if (reports.some(({ isStopped }) => isStopped)) this.agreed.abort();
      val = reports[0].val;
    } catch (error) {
      if (!this.isSaved) yield* this.save();
      throw error;
    }
    if (this.signal.aborted) return undefined;
    if ('loss' in val && !Number.isFinite(val.loss))
      throw this.diverged(`the validation loss is ${val.loss}`);
    return val;
  }

  private monitored(metrics: Record<string, Metrics>): number {
    const { monitor } = this.settings.train;
    const [side, name] = monitor.split('.');
    // With no validation, the training figure of the same name stands in.
    const values = this.job.validate ? metrics[side] : metrics.train;
    if (name in values || Object.keys(values).length === 0) return values[name] ?? NaN;
    throw new UserError(
      `train.monitor cannot be ${monitor}: the ${side} metrics are ${Object.keys(values).join(', ')}.`,
    );
  }

  private async *save(): Events {
    const { job, progress, folder } = this;
    if (!folder) return;
    const [weights, optimizer] = [await readWeights(job.model.parameters), await this.optimizer.save()];
    const broken = findNonFinite(weights) ?? findNonFinite(optimizer.tensors);
    if (broken) throw this.diverged(`${broken} is no longer finite`);
    yield { type: 'saving', step: progress.step };
    const record = {
      model: job.model.name,
      saved_at: new Date().toISOString(),
      settings: this.settings,
      progress,
      data: identitySchema.parse(job.data.identity),
      left_out: job.data.trainedRows?.leftOut ?? 0,
      notes: job.notes,
    };
    const checkpoint = await folder.save({
      record,
      step: progress.step,
      weights,
      optimizer,
      metadata: job.model.metadata,
    });
    this.lastSaved = { path: checkpoint.path, step: checkpoint.step };
    this.isSaved = true;
    this.savedAt = performance.now();
    await job.afterSave?.(checkpoint);
    yield { type: 'checkpoint', ...this.lastSaved };
  }

  private diverged(sign: string, step = this.progress.step): UserError {
    const kept = this.lastSaved
      ? `The checkpoint of step ${this.lastSaved.step} is intact.`
      : 'Nothing was saved yet.';
    return new UserError(
      `Training diverged at step ${step}: ${sign}. ${kept} Lower optimizer.lr or set train.clip_norm, and run again.`,
    );
  }
}

/** Trains a model into a run folder, and tells what happens. Nothing starts before the subscription. */
export function train<B extends Batch>(job: TrainJob<B>): Observable<TrainEvent> {
  const { ranks = ALONE } = job;
  return fromPull(async function* (unsubscribed) {
    const settings = parseSettings(trainerSchema, job.settings ?? {});
    if (
      needsLength(settings.schedule) &&
      settings.train.steps === undefined &&
      settings.train.epochs === undefined
    ) {
      throw new UserError(
        `The ${settings.schedule.name} schedule needs a length: set train.steps or train.epochs.`,
      );
    }
    if (!(job.data.batchesPerEpoch >= 1)) throw new UserError('There is no training data.');
    requireSavable(job.model.parameters, settings.optimizer);
    if (ranks.size > 1) await requireSameJob(ranks, job, settings);
    const signal = job.signal ? AbortSignal.any([job.signal, unsubscribed]) : unsubscribed;
    const optimizer = new Optimizer(job.model, settings.optimizer);
    let folder: RunFolder | undefined;
    try {
      if (ranks.rank === 0) folder = await RunFolder.open(job.out);
      yield* new Trainer(job, settings, optimizer, folder, signal).run();
    } finally {
      folder?.close();
      optimizer.dispose();
    }
  }).pipe(filter(() => ranks.rank === 0));
}
