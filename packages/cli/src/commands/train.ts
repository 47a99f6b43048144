import { resolve } from 'node:path';
import { setFlagsFromString } from 'node:v8';
import { fit, type FitOptions } from '@millrace/recipes/runs';
import type { Command } from 'commander';
import { filter, lastValueFrom } from 'rxjs';
import { MODELS } from '../catalog.js';
import { consoleReporter } from '../console-reporter.js';
import { metricsTable, resultOf } from '../metrics-table.js';
import { recipeFor } from '../models.js';
import { refuseOthersFlags } from '../own-flags.js';
import { TERMINAL } from '../progress.js';
import { asRank, interruptionOf } from '../ranks.js';
import { count, type Lines, printEither, printResult } from '../terminal.js';

type Flags = FitOptions & { readonly json?: boolean };

/** Trains, and returns what the command would print. Only rank 0 has that. */
export function trainModel(
  model: string,
  flags: Flags,
): Promise<{ result: object; text: Lines } | undefined> {
  return asRank(async (ranks, signal) => {
    const recipe = await recipeFor(model);
    const end = await lastValueFrom(
      fit(recipe, { ...flags, ranks, signal, progress: TERMINAL.progress }).pipe(
        consoleReporter(recipe.unit),
        filter((event) => event.type === 'end'),
      ),
      { defaultValue: undefined },
    );
    const result = end && {
      steps: end.step,
      per_second: end.perSecond,
      device: end.device.name,
      kernels: end.device.kernels,
      precision: end.precision,
      ...(ranks.size > 1 && { ranks: ranks.size }),
      weights: resolve(end.weights),
      best_step: end.bestStep,
      ended: end.reason,
    };
    const interruption = await interruptionOf(ranks, signal);
    if (interruption && result && flags.json) printEither(flags, result, () => '');
    if (interruption) throw interruption;
    if (!end) return undefined;

    const { evaluation, bestStep = end.step } = end;
    const summary = MODELS.find(({ name }) => name === recipe.name)?.summary?.(end);
    const lines = [
      evaluation && metricsTable(evaluation.metrics, 'val', false),
      summary?.text,
      end.perSecond > 0 && `Trained at ${count(end.perSecond)} ${recipe.unit} a second.`,
      `The run is ${end.out}, and its weights are in ${end.weights}.`,
      bestStep < end.step &&
        `It validated best at step ${count(bestStep)}. eval, predict and export use that checkpoint, or with --last this one.`,
    ];
    return {
      result: { ...result, ...summary?.json, val: evaluation ? resultOf(evaluation) : null },
      text: lines.map((line) => line || []),
    };
  });
}

export async function run(model: string, flags: Flags, command: Command): Promise<void> {
  refuseOthersFlags(command, model);
  // V8 counts each batch's arrays against its small heap, and would collect all of it every second.
  setFlagsFromString('--heap-growing-percent=200');
  const outcome = await trainModel(model, flags);
  if (outcome) printResult(flags, outcome.result, outcome.text);
}
