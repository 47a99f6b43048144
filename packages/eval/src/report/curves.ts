// Training curves from the runs' logs, with each run's baseline as a dashed line.
import { sum } from '@millrace/core/internal';
import type { Chart, Series } from './chart.js';
import type { LogLine, ReportedRun } from './report.js';

/** Longer curves are averaged down to this, which also takes the noise out of a per-step loss. */
const MOST_POINTS = 150;

type Point = readonly [number, number];

function thinned(points: readonly Point[]): Point[] {
  const size = Math.ceil(points.length / MOST_POINTS);
  return Array.from({ length: Math.ceil(points.length / size) || 0 }, (_, i) => {
    const group = points.slice(i * size, (i + 1) * size);
    return [
      sum(group.map(([step]) => step)) / group.length,
      sum(group.map(([, value]) => value)) / group.length,
    ];
  });
}

function baselines(runs: readonly ReportedRun[], metric: string): Series[] {
  const levelOf = (run: ReportedRun): unknown => run.evaluation?.metrics.baseline?.[metric];
  const scored = runs.filter((run) => levelOf(run) !== undefined);
  // Runs on the same data share one line.
  const levels = new Map(scored.toReversed().map((run) => [levelOf(run), run.name]));
  const lastStep = Math.max(...scored.map(({ step }) => step));
  return [...levels].reverse().map(([level, run]) => ({
    name: levels.size > 1 ? `${run}'s baseline` : 'baseline',
    dashed: true,
    points: [0, lastStep].map((step) => [step, Number(level)]),
  }));
}

export function curveCharts(runs: readonly ReportedRun[]): Chart[] {
  function chartOf(
    title: string,
    y: string,
    read: (line: LogLine) => number | undefined,
    more: Series[] = [],
  ): Chart {
    const curves = runs.map(({ name, log }) => {
      const points = log.map((line): Point => [line.step, read(line) ?? NaN]);
      return { name, points: thinned(points.filter(([, value]) => Number.isFinite(value))) };
    });
    // The runs come first, so that each has one colour on every chart.
    const series = curves.filter(({ points }) => points.length > 0);
    return { title, x: 'step', y, series: series.length > 0 ? [...series, ...more] : [] };
  }
  const names = new Set(
    runs.flatMap(({ log }) => log.flatMap(({ train, val }) => Object.keys({ ...train, ...val }))),
  );
  return [
    ...[...names].flatMap((name) => [
      chartOf(`Validation ${name}`, name, ({ val }) => val?.[name], baselines(runs, name)),
      chartOf(`Training ${name}`, name, ({ train }) => train[name]),
    ]),
    chartOf('Learning rate', 'rate', ({ lr }) => lr),
  ].filter(({ series }) => series.length > 0);
}
