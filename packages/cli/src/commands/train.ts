// One training run from top to bottom: the start, the trainer with its reporters, and a last evaluation.
import { dirname, join, relative, resolve } from 'node:path';
import { setFlagsFromString } from 'node:v8';
import type { Ranks } from '@millrace/core';
import { agreeOn } from '@millrace/core/internal';
import type { Evaluation } from '@millrace/eval';
import { type EndEvent, metricsLog, tensorBoard, train } from '@millrace/train';
import { filter, identity, lastValueFrom } from 'rxjs';
import { resultOf, type Scored } from '../held-out/unseen.js';
import { modelNamed } from '../look-up.js';
import { metricsTable } from '../metrics-table.js';
import type { ModelEntry } from '../model-entry.js';
import { asRank } from '../ranks.js';
import { MACHINE_KEYS } from '../settings/schema.js';
import { count, type Lines, printEither, printResult, warn } from '../terminal.js';
import { consoleReporter } from '../training/console-reporter.js';
import type { Notes } from '../training/earlier-run.js';
import type { TrainFlags } from '../training/plan.js';
import { startRun } from '../training/start.js';
import { storeEvaluation } from '../training/stored-evaluation.js';

interface Outcome {
  readonly result: object;
  readonly text: Lines;
}

function warnIfBehind({ loss, baseline }: Evaluation['metrics'], { step, bestStep = step }: EndEvent): void {
  if (typeof baseline?.loss !== 'number' || !(loss > baseline.loss)) return;
  warn(
    `The model is worse than the baseline: its validation loss is ${loss.toFixed(4)} against ${baseline.loss.toFixed(4)}. ` +
      (bestStep < step ? 'Its best checkpoint may do better.' : 'Give it more data or more steps.'),
  );
}

/** Only rank 0 has a result. */
async function trainAsRank(
  entry: ModelEntry,
  flags: TrainFlags,
  ranks: Ranks,
  signal: AbortSignal,
): Promise<Outcome | undefined> {
  const started = await startRun(entry, flags, ranks, signal);
  const { out, layers, remembered, original, given, device, shards, rows, model } = started;
  try {
    const prepared = await entry.prepare(model, rows.unseen?.shards ?? shards, given, (key) =>
      layers.isAuto(key),
    );
    started.checkMemory(prepared.settings);
    rows.announce();
    const { settings: full, reporter = identity } = prepared;
    const validate = rows.unseen && prepared.validate;
    const { seed, optimizer, schedule } = full;
    const settings = { seed, model: full.model, data: full.data, train: full.train, optimizer, schedule };
    const validationIdentity = shards.split('val');
    const data = { identity: shards.split('train'), ...prepared.data, trainedRows: rows.record };
    const notes: Notes = {
      data: resolve(shards.folder),
      data_from_run: relative(out, shards.folder),
      init: remembered.init,
      settings: layers.asGiven(MACHINE_KEYS),
      original_weights: original?.weights ?? remembered.original_weights,
    };
    const attached = original?.attach?.(out, started.newest);

    const end = await lastValueFrom(
      train({
        ...attached,
        model,
        data,
        validate,
        validationIdentity,
        settings,
        out,
        notes,
        signal,
        ranks,
      }).pipe(
        metricsLog(out),
        attached?.tensorBoard ?? tensorBoard(join(out, 'tensorboard'), { metrics: entry.metrics }),
        consoleReporter(entry.unit),
        reporter,
        filter((event) => event.type === 'end'),
      ),
      { defaultValue: undefined },
    );
    const stop = await agreeOn(ranks, signal);
    if (!end) return void stop.throwIfAborted();

    const weights = resolve(end.weights);
    const result = {
      steps: end.step,
      per_second: end.perSecond,
      device: device.name,
      kernels: device.kernels,
      ...(ranks.size > 1 && { ranks: ranks.size }),
      weights,
      best_step: end.bestStep,
      ended: end.reason,
    };
    if (stop.aborted && flags.json) printEither(flags, result, () => '');
    stop.throwIfAborted();
    let scored: Scored | undefined;
    if (rows.unseen) {
      const evaluation = await entry.evaluate(model, rows.unseen.shards, 'val', { settings: full, signal });
      scored = { ...evaluation, held_out: rows.unseen.heldOut };
      await storeEvaluation(out, dirname(weights), scored);
      warnIfBehind(scored.metrics, end);
    }
    const summary = prepared.summary?.(end);
    const lines = [
      scored && metricsTable(scored.metrics, 'val', false),
      summary?.text,
      end.perSecond > 0 && `Trained at ${count(end.perSecond)} ${entry.unit} a second.`,
      `The run is ${out}, and its weights are in ${end.weights}.`,
      (end.bestStep ?? end.step) < end.step &&
        `It validated best at step ${count(end.bestStep ?? 0)}. eval, predict and export use that checkpoint, or with --last this one.`,
    ];
    return {
      result: { ...result, ...summary?.json, val: scored ? resultOf(scored) : null },
      text: lines.map((line) => line || []),
    };
  } finally {
    started.close();
  }
}

/** Trains, and returns what the command would print. */
export function trainModel(name: string, flags: TrainFlags): Promise<Outcome | undefined> {
  return asRank(async (ranks, signal) => trainAsRank(await modelNamed(name).load(), flags, ranks, signal));
}

export async function run(name: string, flags: TrainFlags): Promise<void> {
  // V8 counts each batch's arrays against its small heap, and would collect all of it every second.
  setFlagsFromString('--heap-growing-percent=200');
  const outcome = await trainModel(name, flags);
  if (outcome) printResult(flags, outcome.result, outcome.text);
}
