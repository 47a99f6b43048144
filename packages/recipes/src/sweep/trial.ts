// One run of a sweep: an ordinary run to its end, and the validation scores of its best checkpoint.
import { UserError } from '@millrace/core';
import { ALONE, flatten } from '@millrace/core/internal';
import { goalOf, partsOfMonitor } from '@millrace/train/internal';
import { evaluate } from '../evaluate.js';
import { fit, type FitOptions } from '../fit.js';
import type { Recipe } from '../recipe.js';
import { storedEvaluation } from '../training/stored-evaluation.js';
import { checkpointOfRun } from '../weights/open.js';

/** Plain data, since it may go to another process. */
export interface Trial extends Omit<FitOptions, 'ranks' | 'signal' | 'progress'> {
  readonly out: string;
  /** Chooses among a host's cards. */
  readonly localRank: number;
}

export interface Scores {
  /** By their dotted names. */
  readonly metrics: Readonly<Record<string, number>>;
  /** The one that chose the checkpoint. */
  readonly metric: string;
  readonly goal: 'min' | 'max';
  readonly step: number;
  readonly warnings: readonly string[];
}

/** A run that diverges, or that its settings rule out, does not end the sweep. */
export type Outcome = Scores | { readonly failure: string };

export async function runTrial(recipe: Recipe, trial: Trial, signal: AbortSignal): Promise<Outcome> {
  const { out, threads, localRank } = trial;
  const warnings: string[] = [];
  let device: string | undefined;
  try {
    await fit(recipe, { ...trial, signal, ranks: { ...ALONE, localRank } }).forEach((event) => {
      if (event.type === 'warning') warnings.push(event.message);
      if (event.type === 'end') device = event.device.name;
    });
    signal.throwIfAborted();
    const checkpoint = await checkpointOfRun(out);
    const evaluation =
      (await storedEvaluation(out, checkpoint.path)) ??
      (await evaluate(recipe, { weights: { path: out, state: checkpoint, checkpoint }, device, threads }));
    const metrics = Object.fromEntries(
      [...flatten(evaluation.metrics)].filter((entry): entry is [string, number] =>
        Number.isFinite(entry[1]),
      ),
    );
    const { settings } = checkpoint.record;
    const { side, name } = partsOfMonitor(settings.train.monitor);
    const [metric, goal] =
      side === 'val' && name in metrics ? [name, goalOf(settings)] : (['loss', 'min'] as const);
    return { metrics, metric, goal, step: checkpoint.step, warnings };
  } catch (error) {
    if (error instanceof UserError) return { failure: error.message };
    throw error;
  }
}
