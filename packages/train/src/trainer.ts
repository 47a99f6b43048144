// The training loop, for any model: begin or resume, then step, review and save until a limit or a signal.
import { join } from 'node:path';
import { type Batch, fromPull, type Ranks, UserError } from '@millrace/core';
import { ALONE, parseSettings } from '@millrace/core/internal';
import type { Metrics } from '@millrace/models';
import { addTo, emptyMeans, meansOf } from '@millrace/models/internal';
import { keepPace } from '@millrace/tensor/internal';
import { filter, type Observable } from 'rxjs';
import { identitiesOf, piecesOf, updatesOf, validatorOf } from './job-data.js';
import type { StepEvent, TrainEvent, TrainJob, Validator } from './job.js';
import { Optimizer } from './optimizer.js';
import { type LaunchedStep, PendingSteps } from './pending-steps.js';
import { choosePrecision } from './precision.js';
import { freshProgress, updateBest, watch } from './progress.js';
import { WEIGHTS_FILE } from './run/checkpoint.js';
import { Checkpointer } from './run/checkpointer.js';
import type { Resumed } from './run/resume.js';
import { RunFolder } from './run/run-folder.js';
import { needsLength, rateAt, rewarmed, rewarmFor } from './schedule.js';
import { intervalsOf, partsOfMonitor, trainerSchema, type TrainerSettings } from './settings.js';
import { followFirstRank, requireSameJob } from './shared-start.js';
import { SharedStep } from './shared-step.js';
import { SlowKernels } from './slow-kernels.js';
import { Stepper } from './stepper.js';

type Events = AsyncGenerator<TrainEvent, void>;

class Trainer<B extends Batch> {
  private progress = freshProgress();
  private totalSteps = Infinity;
  private intervals = { log: 1, validation: 1 };
  private readonly pending = new PendingSteps();
  /** The clock starts once data flows, and stops for validation and saving. */
  private readonly timed = { samples: 0, milliseconds: 0, since: NaN };
  private readonly slowKernels = new SlowKernels();
  private readonly ranks: Ranks;
  private readonly validator: Validator | undefined;
  private readonly stepper: Stepper<B>;
  private readonly shared: SharedStep<B> | undefined;
  /** Several ranks stop only once all have heard that one was asked to, which is at the same step. */
  private readonly agreed = new AbortController();
  private readonly signal: AbortSignal;

  constructor(
    private readonly job: TrainJob<B>,
    private readonly settings: TrainerSettings,
    private readonly optimizer: Optimizer,
    private readonly checkpointer: Checkpointer<B>,
    private readonly asked: AbortSignal,
  ) {
    this.ranks = job.ranks ?? ALONE;
    this.validator = validatorOf(job, settings);
    this.stepper = new Stepper(job.model, optimizer);
    this.shared =
      this.ranks.size > 1 ? new SharedStep(job, optimizer, this.ranks, this.slowKernels) : undefined;
    this.signal = this.shared ? this.agreed.signal : asked;
  }

  async *run(): Events {
    yield* this.begin();
    const updates = updatesOf(this.job.data, this.progress.cursor, this.settings, this.signal);
    try {
      if (!this.progress.reviewed) yield* this.review();
      while (!this.isOver && !this.signal.aborted) {
        const group = yield* this.nextGroup(updates);
        if (!group) break;
        yield* this.launch(group);
        if (this.isReadDue) yield* this.flush();
        else await keepPace();
      }
      yield* this.flush();
    } finally {
      this.pending.dispose();
      this.stepper.dispose();
      await updates.return();
    }
    yield* this.save();
    const { step, reviewed, unbeaten_start, ranked_by } = this.progress;
    if (this.isOver && reviewed && step > 0 && unbeaten_start !== undefined) {
      const message =
        `Training did not improve on the weights that it started from: no validation beat their ${ranked_by} of ${unbeaten_start.toFixed(4)}. ` +
        'Keep to those weights, or try a lower optimizer.lr or more data.';
      yield { type: 'warning', message };
    }
    yield {
      type: 'end',
      reason:
        !this.isOver || !reviewed ? 'interrupted' : step >= this.totalSteps ? 'finished' : 'stopped-early',
      step,
      perSecond: (1000 * this.timed.samples) / this.timed.milliseconds || 0,
      precision: this.progress.precision,
      weights: join(this.checkpointer.last?.path ?? '', WEIGHTS_FILE),
      bestStep: this.progress.ranked_by?.startsWith('val.') ? this.progress.best.at(0)?.step : undefined,
      bestEpoch: this.progress.best_epoch,
    };
  }

  private get isOver(): boolean {
    const { step, stall } = this.progress;
    return step >= this.totalSteps || stall.count >= (this.settings.train.early_stopping ?? Infinity);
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
    const { job, settings, checkpointer } = this;
    const stepsPerEpoch = Math.ceil(job.data.batchesPerEpoch / settings.train.accumulate);
    const { progress, savedAt, resumed } = yield* checkpointer.restore(stepsPerEpoch);
    this.progress = progress;
    if (job.validatesStart && job.validate && !resumed && progress.step === 0) progress.reviewed = false;
    this.totalSteps = this.lengthFrom(stepsPerEpoch);
    const notices = resumed ? this.adopt(resumed) : [];
    const { precision, notice } = await choosePrecision({
      asked: settings.train.precision,
      earlier: resumed?.progress.precision,
      model: job.model,
      ranks: this.ranks,
    });
    progress.precision = precision;
    if (notice) notices.push(notice);
    const { trainedRows } = job.data;
    if (trainedRows) await checkpointer.folder?.keepTrainedRows((path) => trainedRows.write(path));
    if (this.shared)
      this.progress = await followFirstRank(this.ranks, job.model.parameters, this.optimizer, this.progress);
    const { step, reviewed } = this.progress;
    this.totalSteps = this.lengthFrom(stepsPerEpoch);
    this.intervals = intervalsOf(settings, this.totalSteps);
    const loggedThrough = reviewed ? step : step - 1;
    yield { type: 'start', step, totalSteps: this.totalSteps, settings, loggedThrough, savedAt };
    for (const message of notices) yield { type: 'notice', message };
  }

  /** `undefined` once the run is stopped. If the data fails, the work so far is saved. */
  private async *nextGroup(updates: AsyncIterator<B[], void>): AsyncGenerator<TrainEvent, B[] | undefined> {
    try {
      const group = await updates.next();
      if (this.signal.aborted) return undefined;
      if (!group.done) return group.value;
      throw new UserError(
        `The training batches ended after step ${this.progress.step}. They must go on until the run ends.`,
      );
    } catch (error) {
      yield* this.flush();
      if (this.progress.step > 0) yield* this.save();
      throw error;
    }
  }

  /** If another rank fails, the work so far is saved. */
  private async *launch(group: readonly B[]): Events {
    const { progress, settings, pending } = this;
    this.timed.since ||= performance.now();
    this.optimizer.beginSteps();
    const step = progress.step + pending.count;
    const rate = rewarmed(this.scheduledRate(step), step, progress.rewarm);
    const [plan, { next }] = [
      { settings, step, rate, precision: progress.precision },
      group[group.length - 1],
    ];
    if (!this.shared) {
      const pieces = piecesOf(this.job, group, settings);
      const scores = this.slowKernels.watch(() => this.stepper.take(pieces, plan));
      pending.add({ scores, means: emptyMeans(), rate, next });
      return;
    }
    try {
      const { means, isStopped } = await this.shared.take(group, plan, this.asked);
      pending.add({ scores: [], means, rate, next });
      if (isStopped) this.agreed.abort();
    } catch (error) {
      if (progress.step > 0) yield* this.save();
      throw error;
    }
  }

  /** Always where the weights are needed as they are now: for a validation or a checkpoint. */
  private get isReadDue(): boolean {
    const { intervals, pending } = this;
    const step = this.progress.step + pending.count;
    if (this.shared || this.isValidationDue(step) || this.checkpointer.isDue(step, false)) return true;
    return pending.isReadDue(step % intervals.log === 0, this.timed.since);
  }

  private isValidationDue(step: number): boolean {
    return step >= this.totalSteps || step % this.intervals.validation === 0;
  }

  /** Reads the pending steps' scores, and records and reviews each step in turn. */
  private async *flush(): Events {
    if (this.pending.count === 0) return;
    const steps = await this.pending.read();
    for (const step of steps) {
      yield this.record(step);
      const isNewest = step === steps.at(-1);
      if (isNewest) this.timed.milliseconds += performance.now() - this.timed.since;
      yield* this.review(isNewest);
    }
    for (const message of this.slowKernels.warnings(this.isOver)) yield { type: 'warning', message };
    this.timed.since = performance.now();
  }

  private record({ rate, next, means }: LaunchedStep): StepEvent {
    const { progress, checkpointer } = this;
    const [scores, { samples }] = [meansOf(means), means];
    if (samples > 0 && !Number.isFinite(scores.loss))
      throw checkpointer.diverged(`the loss is ${scores.loss}`, progress.step + 1);
    // A training figure that does not exist is refused now, and not at the first validation.
    this.monitored({ train: scores, val: {} });
    progress.step++;
    progress.cursor = next;
    progress.steps_in_epoch = progress.cursor.position === 0 ? 0 : progress.steps_in_epoch + 1;
    progress.lr = rate;
    progress.reviewed = checkpointer.isSaved = false;
    addTo(progress.since_log, scores, samples);
    addTo(progress.since_validation, scores, samples);
    addTo(progress.since_epoch, scores, samples);
    this.timed.samples += samples;
    return { type: 'step', step: progress.step, loss: scores.loss, lr: rate, samples };
  }

  /** What follows a step: validation, a log line and a checkpoint, whichever are due. */
  private async *review(hasItsWeights = true): Events {
    const { progress, settings, checkpointer } = this;
    const { step, lr } = progress;
    const isScheduled = step % this.intervals.validation === 0;
    let val: Metrics | undefined;
    if (this.isValidationDue(step)) {
      val = yield* this.validate();
      if (!val) return;
      const train = meansOf(progress.since_validation);
      const value = this.monitored({ train, val });
      updateBest(progress, settings, value, this.job.validate && val);
      // An extra validation at the last step must not change how a run goes on when it is made longer.
      if (isScheduled && step > 0) {
        watch(progress, settings, value);
        progress.since_validation = emptyMeans();
      }
      yield { type: 'validation', step, lr, train, val };
    }
    if (val || step % this.intervals.log === 0) {
      yield { type: 'log', step, epoch: progress.cursor.epoch, lr, train: meansOf(progress.since_log), val };
      progress.since_log = emptyMeans();
    }
    if (progress.cursor.position === 0 && step > 0) {
      const [epoch, train] = [progress.cursor.epoch - 1, meansOf(progress.since_epoch)];
      if (train.loss < (progress.best_epoch?.loss ?? Infinity))
        progress.best_epoch = { epoch, loss: train.loss };
      progress.since_epoch = emptyMeans();
      yield { type: 'epoch', epoch, step, lr, train };
    }
    progress.reviewed = true;
    checkpointer.isSaved = false;
    const isBest = progress.best.some((best) => best.step === step);
    if (hasItsWeights && step > 0 && (isBest || checkpointer.isDue(step, this.isValidationDue(step))))
      yield* this.save();
  }

  /** `undefined` if it was interrupted. If it fails, the work so far is saved. */
  private async *validate(): AsyncGenerator<TrainEvent, Metrics | undefined> {
    let val: Metrics;
    this.optimizer.endSteps();
    try {
      const { validator, settings, ranks, asked } = this;
      const own = await validator?.(
        settings.train.val_steps,
        this.signal.aborted ? this.signal : asked,
        ranks,
      );
      const reports = await ranks.all({ val: own ?? {}, isStopped: asked.aborted });
      if (reports.some(({ isStopped }) => isStopped)) this.agreed.abort();
      val = reports[0].val;
    } catch (error) {
      yield* this.save();
      throw error;
    }
    if (this.signal.aborted) return undefined;
    if ('loss' in val && !Number.isFinite(val.loss))
      throw this.checkpointer.diverged(`the validation loss is ${val.loss}`, this.progress.step);
    return val;
  }

  private monitored(metrics: Record<string, Metrics>): number {
    const { monitor } = this.settings.train;
    const { side, name } = partsOfMonitor(monitor);
    // With no validation, the training figure of the same name stands in.
    const values = this.job.validate ? metrics[side] : metrics.train;
    if (name in values || Object.keys(values).length === 0) return values[name] ?? NaN;
    throw new UserError(
      `train.monitor cannot be ${monitor}: the ${this.job.validate ? side : 'train'} metrics are ${Object.keys(values).join(', ')}.`,
    );
  }

  private save(): Events {
    this.optimizer.endSteps();
    return this.checkpointer.save(this.progress);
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
    const identities = identitiesOf(job, settings);
    if (ranks.size > 1) await requireSameJob(ranks, job, settings, identities);
    const signal = job.signal ? AbortSignal.any([job.signal, unsubscribed]) : unsubscribed;
    const optimizer = new Optimizer(job.model, settings.optimizer);
    let folder: RunFolder | undefined;
    try {
      if (ranks.rank === 0) folder = await RunFolder.open(job.out);
      const checkpointer = new Checkpointer(job, settings, identities, optimizer, folder);
      yield* new Trainer(job, settings, optimizer, checkpointer, signal).run();
    } finally {
      folder?.close();
      optimizer.dispose();
    }
  }).pipe(filter(() => ranks.rank === 0));
}
