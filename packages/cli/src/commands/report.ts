import { basename, normalize, resolve } from 'node:path';
import { renderReport, type ReportedRun } from '@millrace/eval/internal';
import { readMetricsLog } from '@millrace/train/internal';
import { claimOutput } from '../output-file.js';
import { printResult } from '../terminal.js';
import { evaluationOfRun } from '../weights/run-evaluation.js';

export async function run(
  paths: string[],
  flags: { out: string; replace?: boolean; json?: boolean },
): Promise<void> {
  const page = await claimOutput(flags.out, { command: 'report', replace: flags.replace });
  const folders = [...new Map(paths.map((path) => [resolve(path), normalize(path)]))];
  const namesDiffer = new Set(folders.map(([absolute]) => basename(absolute))).size === folders.length;
  const runs: ReportedRun[] = [];
  for (const [absolute, path] of folders) {
    const { checkpoint, evaluation } = await evaluationOfRun(path);
    const { model, settings } = checkpoint.record;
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
