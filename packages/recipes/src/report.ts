// Runs on one HTML page. Each is shown with the evaluation of its best checkpoint, as `evaluate` gives it.
import { basename, join, normalize, resolve } from 'node:path';
import { UserError } from '@millrace/core';
import { renderReport, type ReportedRun, type ReportedSweep } from '@millrace/eval/internal';
import type { Checkpoint } from '@millrace/train';
import { readMetricsLog } from '@millrace/train/internal';
import { evaluate } from './evaluate.js';
import { NothingUnseen, type Scored } from './held-out/unseen.js';
import { type Log, SILENT } from './log.js';
import type { Recipe } from './recipe.js';
import { leadingRuns, rankingTable } from './sweep/ranking.js';
import { isSweep, storedRanking } from './sweep/sweep-record.js';
import { notesOf } from './training/earlier-run.js';
import { storedEvaluation } from './training/stored-evaluation.js';
import { withBase } from './weights/base.js';
import { recipeOf } from './weights/load.js';
import { checkpointOfRun } from './weights/open.js';

const SWEEP_RUNS = 3;

export interface ReportOptions {
  /** Those of the runs that are not built in. */
  readonly recipes?: readonly Recipe[];
  readonly log?: Log;
}

/** A run's curves are worth a page even if its data is gone. What it stored at its end is then shown, if anything. */
async function evaluationOfRun(
  path: string,
  { recipes, log = SILENT }: ReportOptions,
): Promise<{ checkpoint: Checkpoint; evaluation?: Scored }> {
  const checkpoint = await checkpointOfRun(path, { log });
  const stored = await storedEvaluation(path, checkpoint.path);
  if (stored?.held_out || notesOf(checkpoint).data === undefined) return { checkpoint, evaluation: stored };
  try {
    const weights = await withBase({ path, state: checkpoint, checkpoint });
    return { checkpoint, evaluation: await evaluate(await recipeOf(weights, recipes), { weights, log }) };
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    const last = await checkpointOfRun(path, { last: true });
    const evaluation = error instanceof NothingUnseen ? undefined : await storedEvaluation(path, last.path);
    const shown = evaluation
      ? 'with the evaluation that it stored for its last step'
      : 'without its evaluation';
    log.warn(`${path} is shown ${shown}. ${error.message}`);
    return { checkpoint: evaluation ? last : checkpoint, evaluation };
  }
}

/** A sweep is shown as its ranking, and the best run of each of its first few settings. */
export async function report(given: readonly string[], options: ReportOptions = {}): Promise<string> {
  const [paths, sweeps] = [[] as string[], [] as ReportedSweep[]];
  for (const path of given) {
    const ranking = isSweep(path) ? await storedRanking(path) : undefined;
    if (ranking) sweeps.push({ name: normalize(path), cells: rankingTable(ranking) });
    paths.push(...(ranking ? leadingRuns(ranking, SWEEP_RUNS).map((run) => join(path, run)) : [path]));
  }
  const folders = [...new Map(paths.map((path) => [resolve(path), normalize(path)]))];
  // The folder of a sweep's run is named after its seed alone.
  const namesDiffer =
    sweeps.length === 0 && new Set(folders.map(([absolute]) => basename(absolute))).size === folders.length;
  const runs: ReportedRun[] = [];
  for (const [absolute, path] of folders) {
    const { checkpoint, evaluation } = await evaluationOfRun(path, options);
    const { model, settings } = checkpoint.record;
    const name = namesDiffer ? basename(absolute) : path;
    runs.push({ name, model, step: checkpoint.step, settings, log: readMetricsLog(path), evaluation });
  }
  return renderReport(runs, sweeps);
}
