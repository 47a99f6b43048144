// One training run from top to bottom: the start, the trainer with the run's logs, and a last evaluation.
import { dirname, join, relative, resolve } from 'node:path';
import type { Ranks } from '@millrace/core';
import { ALONE } from '@millrace/core/internal';
import type { Evaluation } from '@millrace/eval';
import type { Device } from '@millrace/tensor';
import { type EndEvent, metricsLog, tensorBoard, train, type TrainEvent } from '@millrace/train';
import { validatorOf } from '@millrace/train/internal';
import { identity, Observable, tap } from 'rxjs';
import type { Scored } from './held-out/unseen.js';
import { type Log, SILENT } from './log.js';
import type { Recipe } from './recipe.js';
import { MACHINE_KEYS } from './settings/schema.js';
import type { Notes } from './training/earlier-run.js';
import { withMonitored } from './training/monitor.js';
import type { RunOptions } from './training/plan.js';
import { startRun } from './training/start.js';
import { storeEvaluation } from './training/stored-evaluation.js';

export interface FitOptions extends RunOptions {
  /** From `withRanks`. Only rank 0 has events. */
  readonly ranks?: Ranks;
  /** Aborting it saves the run and ends it as `interrupted`. Before training starts, its reason is the error. */
  readonly signal?: AbortSignal;
  /** For the slow work around the steps, such as converting and ranking. */
  readonly progress?: Log['progress'];
}

export interface FitEndEvent extends EndEvent {
  /** The run's folder. */
  readonly out: string;
  readonly device: Device;
  /** Of the last weights on `val`. Missing after an interruption, or if all of `val` was trained on. */
  readonly evaluation?: Scored;
}

export type FitEvent = Exclude<TrainEvent, EndEvent> | FitEndEvent;

function warnIfBehind(
  { metrics: { loss, baseline } }: Scored,
  { step, bestStep = step }: EndEvent,
  log: Log,
): void {
  if (typeof baseline?.loss !== 'number' || !(loss > baseline.loss)) return;
  log.warn(
    `The model is worse than the baseline: its validation loss is ${loss.toFixed(4)} against ${baseline.loss.toFixed(4)}. ` +
      (bestStep < step ? 'Its best checkpoint may do better.' : 'Give it more data or more steps.'),
  );
}

async function run(
  recipe: Recipe,
  options: FitOptions,
  signal: AbortSignal,
  emit: (event: FitEvent) => void,
): Promise<void> {
  const { ranks = ALONE, progress } = options;
  const info = (message: string): void => emit({ type: 'notice', message });
  const warn = (message: string): void => emit({ type: 'warning', message });
  const log = ranks.rank === 0 ? { info, warn, progress } : SILENT;
  const started = await startRun(recipe, options, ranks, signal, log);
  const { out, layers, remembered, original, given, device, shards, rows, model } = started;
  let end: FitEndEvent | undefined;
  try {
    const isAuto = (key: string): boolean => layers.isAuto(key);
    const scored = rows.unseen?.shards ?? shards;
    const prepared = await recipe.prepare(model, scored, given, isAuto, log);
    const loop = started.fitInMemory(prepared.settings);
    rows.announce();
    const { settings: full, reporter = identity } = prepared;
    const { seed, optimizer, schedule } = full;
    const settings = { seed, model: full.model, data: full.data, train: loop, optimizer, schedule };
    const periodic = rows.unseen && validatorOf({ model, validate: prepared.validate }, settings);
    const evaluate = (stop: AbortSignal, to: Log = SILENT): Promise<Evaluation> =>
      recipe.evaluate(model, scored, 'val', { settings: full, signal: stop, log: to });
    const validate = periodic && withMonitored(periodic, loop.monitor, evaluate);
    if (isAuto('train.monitor')) {
      // A recipe's own choice may be a figure that training steps do not give.
      if (!validate) settings.train = { ...loop, monitor: 'val.loss' };
    } else if (/^val\.(?!loss$)/.test(loop.monitor)) {
      // Which figures there are depends on the data, so one validation before the first step checks the name.
      await validate?.(1, signal, ranks);
    }
    const data = { ...prepared.data, trainedRows: rows.record };
    const notes: Notes = {
      data: resolve(shards.folder),
      data_from_run: relative(out, shards.folder),
      init: remembered.init,
      ...(await started.noteBase()),
      settings: layers.asGiven(MACHINE_KEYS),
      original_weights: original?.weights ?? remembered.original_weights,
    };
    const job = {
      model,
      data,
      validate,
      validatesStart: started.isFromInit,
      validationIdentity: shards.split('val'),
      settings,
      out,
      notes,
      signal,
      ranks,
    };
    const attached = original?.attach?.(out, started.newest, log);

    await train({ ...attached, ...job })
      .pipe(
        metricsLog(out),
        attached?.tensorBoard ?? tensorBoard(join(out, 'tensorboard'), { metrics: recipe.metrics }),
        reporter,
        tap(({ type }) => type === 'start' && prepared.onStart?.(out)),
      )
      .forEach((event) => (event.type === 'end' ? (end = { ...event, out, device }) : emit(event)));
    if (end && end.reason !== 'interrupted' && rows.unseen) {
      const scores = await evaluate(signal, log);
      signal.throwIfAborted();
      const evaluation = { ...scores, held_out: rows.unseen.heldOut };
      await storeEvaluation(out, dirname(end.weights), evaluation);
      warnIfBehind(evaluation, end, log);
      end = { ...end, evaluation };
    }
  } catch (error) {
    // The run is whole even if its last evaluation was interrupted.
    if (!end || !signal.aborted) throw error;
  } finally {
    started.close();
  }
  if (end) emit(end);
}

/** Runs that were unsubscribed from, and may still hold their folders. */
let stopping: Promise<unknown> = Promise.resolve();

/**
 * Trains a recipe into a run folder, or resumes it there, as `millrace train` does. Nothing starts before the
 * subscription. Unsubscribing saves the run, and then releases its tensors, files and locks.
 */
export function fit(recipe: Recipe, options: FitOptions = {}): Observable<FitEvent> {
  return new Observable((subscriber) => {
    const unsubscribed = new AbortController();
    const signal = AbortSignal.any([unsubscribed.signal, ...(options.signal ? [options.signal] : [])]);
    const done = stopping
      .then(() => signal.throwIfAborted())
      .then(() => run(recipe, options, signal, (event) => subscriber.next(event)))
      .then(
        () => subscriber.complete(),
        (error: unknown) => subscriber.error(error),
      );
    return () => {
      unsubscribed.abort();
      stopping = stopping.then(() => done);
    };
  });
}
