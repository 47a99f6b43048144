// A sweep's settings, best first by their mean validation score over the seeds.
import { sum } from '@millrace/core/internal';
import { metricText } from '@millrace/eval/internal';
import { goalOfMetric } from '@millrace/train/internal';
import { z } from 'zod';
import { type Choice, valueText } from './choices.js';
import type { Outcome, Scores } from './trial.js';

const SAME_BASELINE = 1e-6;

const runSchema = z.object({
  seed: z.int(),
  /** Inside the sweep's folder. */
  folder: z.string(),
  value: z.number().optional(),
  /** Of its best checkpoint. */
  step: z.int().optional(),
  failure: z.string().optional(),
});

const rowSchema = z.object({
  settings: z.record(z.string(), z.unknown()),
  /** Missing if a run has failed: the mean of those that did not would flatter the settings. */
  mean: z.number().optional(),
  /** The sample's standard deviation, from two seeds on. */
  std: z.number().optional(),
  /** Best first. */
  runs: z.array(runSchema),
});

export const rankingSchema = z.object({
  metric: z.string(),
  goal: z.enum(['min', 'max']),
  baseline: z.number().optional(),
  rows: z.array(rowSchema),
});
export type Ranking = z.infer<typeof rankingSchema>;
type Row = Ranking['rows'][number];

export interface FinishedRun {
  readonly choice: Choice;
  readonly seed: number;
  readonly folder: string;
  readonly outcome: Outcome;
}

function spreadOf(runs: Row['runs']): Pick<Row, 'mean' | 'std'> {
  const values = runs.flatMap(({ value }) => value ?? []);
  if (values.length < runs.length) return {};
  const mean = sum(values) / values.length;
  const squares = sum(values.map((value) => (value - mean) ** 2));
  return { mean, std: values.length > 1 ? Math.sqrt(squares / (values.length - 1)) : undefined };
}

/**
 * The metric that chose the runs' checkpoints, or else one of `others`. A setting may change what a metric measures, as a
 * graph's negatives change its loss, and then the baseline's score differs between the runs too.
 */
function commonMetric(scored: readonly Scores[], others: readonly string[]): Pick<Scores, 'metric' | 'goal'> {
  const monitored = scored.toSorted((a, b) => Number(a.metric === 'loss') - Number(b.metric === 'loss'));
  function isComparable({ metric }: Pick<Scores, 'metric'>): boolean {
    const baselines = scored.flatMap(
      ({ metrics }) => (metrics[`baseline.${metric}`] as number | undefined) ?? [],
    );
    return (
      metric in scored[0].metrics &&
      baselines.every((value) => Math.abs(value - baselines[0]) < SAME_BASELINE)
    );
  }
  const fallbacks = others.map((metric) => ({ metric, goal: goalOfMetric(metric) }));
  return [monitored[0], ...fallbacks].find(isComparable) ?? monitored[0];
}

/** `others` are the recipe's main metrics. `undefined` if no run has scores. */
export function rank(finished: readonly FinishedRun[], others: readonly string[] = []): Ranking | undefined {
  const scored = finished.map(({ outcome }) => outcome).filter((outcome) => 'metrics' in outcome);
  if (scored.length === 0) return undefined;
  const { metric, goal } = commonMetric(scored, others);
  const better = (a?: number, b?: number): number =>
    a === undefined || b === undefined
      ? Number(a === undefined) - Number(b === undefined)
      : (goal === 'min' ? 1 : -1) * (a - b);
  const byChoice = new Map<Choice, Row['runs']>();
  for (const { choice, seed, folder, outcome } of finished) {
    const result =
      'failure' in outcome
        ? outcome
        : metric in outcome.metrics
          ? { value: outcome.metrics[metric], step: outcome.step }
          : { failure: `Its ${metric} is not a finite number.` };
    byChoice.set(choice, [...(byChoice.get(choice) ?? []), { seed, folder, ...result }]);
  }
  const rows = Array.from(byChoice, ([settings, runs]) => ({
    settings,
    ...spreadOf(runs),
    runs: runs.toSorted((a, b) => better(a.value, b.value)),
  }));
  const baseline = scored[0].metrics[`baseline.${metric}`] as number | undefined;
  return { metric, goal, baseline, rows: rows.sort((a, b) => better(a.mean, b.mean)) };
}

/** The folder of the best run of each of the first `most` settings that have one. */
export const leadingRuns = ({ rows }: Ranking, most: number): string[] =>
  rows.flatMap(({ runs: [best] }) => (best.failure ? [] : best.folder)).slice(0, most);

/** Cells under headings, the same on the terminal and in the report. */
export function rankingTable({ metric, baseline, rows }: Ranking): string[][] {
  const keys = Object.keys(rows[0].settings);
  const text = (value?: number): string => metricText(metric, value);
  const body = rows.map(({ settings, mean, std, runs }, place) => {
    const failed = runs.filter(({ failure }) => failure).length;
    return [
      mean === undefined ? '' : String(place + 1),
      ...keys.map((key) => valueText(settings[key])),
      failed > 0 ? `${failed} of ${runs.length} failed` : text(mean),
      ...[std, runs[0].value, runs.at(-1)?.value].map(text),
    ];
  });
  const last =
    baseline === undefined ? [] : [['baseline', ...keys.map(() => ''), text(baseline), '', '', '']];
  return [['', ...keys, `mean ${metric}`, 'std', 'best', 'worst'], ...body, ...last];
}
