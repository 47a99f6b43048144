import { basename, normalize, resolve } from 'node:path';
import { UserError } from '@millrace/core';
import type { Evaluation } from '@millrace/eval';
import { renderReport, type ReportedRun } from '@millrace/eval/internal';
import type { Checkpoint } from '@millrace/train';
import { readMetricsLog } from '@millrace/train/internal';
import { claimOutput } from '../output-file.js';
import { printResult, warn } from '../terminal.js';
import { notesOf } from '../training/earlier-run.js';
import { storedEvaluation } from '../training/stored-evaluation.js';
import { evaluateWeights, shardsFor, withModel } from '../weights/network.js';
import { checkpointOfRun } from '../weights/open.js';

/** For a run that has not finished. Its curves are worth a page even if this fails. */
async function evaluateNow(path: string, checkpoint: Checkpoint): Promise<Evaluation | undefined> {
  if (notesOf(checkpoint).data === undefined) return undefined;
  try {
    const known = await withModel({ path, state: checkpoint, checkpoint });
    return await evaluateWeights(known, await shardsFor(known), 'val');
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    warn(`${path} is shown without its evaluation. ${error.message}`);
    return undefined;
  }
}

export async function run(
  paths: string[],
  flags: { out: string; replace?: boolean; json?: boolean },
): Promise<void> {
  const page = await claimOutput(flags.out, { command: 'report', replace: flags.replace });
  const folders = [...new Map(paths.map((path) => [resolve(path), normalize(path)]))];
  const namesDiffer = new Set(folders.map(([absolute]) => basename(absolute))).size === folders.length;
  const runs: ReportedRun[] = [];
  for (const [absolute, path] of folders) {
    const checkpoint = await checkpointOfRun(path);
    const { model, settings } = checkpoint.record;
    const evaluation =
      (await storedEvaluation(path, checkpoint.path)) ?? (await evaluateNow(path, checkpoint));
    runs.push({
      name: namesDiffer ? basename(absolute) : path,
      model,
      step: checkpoint.step,
      settings,
      log: readMetricsLog(path),
      evaluation,
    });
  }
  await page.write(await renderReport(runs));
  printResult(flags, { out: flags.out }, `Wrote ${flags.out}.`);
}
