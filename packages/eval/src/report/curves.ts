// Training curves from the runs' logs, with each run's baseline as a dashed line.
import { sum } from '@millrace/core/internal';
import type { Chart, Series } from './chart.js';
import type { ReportedRun } from './report.js';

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

export function curveCharts(runs: readonly ReportedRun[]): Chart[] {
  const chartOf = (
    title: string,
    y: string,
    read: (line: ReportedRun['log'][number]) => number | undefined,
    withBaseline: boolean,
  ): Chart => {
    const series = runs.flatMap((run): Series[] => {
      const points = thinned(
        run.log.flatMap((line): Point[] =>
          Number.isFinite(read(line)) ? [[line.step, read(line) as number]] : [],
        ),
      );
      if (points.length === 0) return [];
      const level = withBaseline ? run.evaluation?.metrics.baseline?.[y] : undefined;
      const baseline = { name: runs.length > 1 ? `baseline of ${run.name}` : 'baseline', dashed: true };
      return [
        { name: run.name, points },
        ...(typeof level === 'number'
          ? [
              {
                ...baseline,
                points: [
                  [0, level],
                  [run.step, level],
                ] as const,
              },
            ]
          : []),
      ];
    });
    return { title, x: 'step', y, series };
  };
  const names = new Set(
    runs.flatMap(({ log }) => log.flatMap(({ train, val }) => Object.keys({ ...train, ...val }))),
  );
  return [
    ...[...names].flatMap((name) => [
      chartOf(`Validation ${name}`, name, ({ val }) => val?.[name], true),
      chartOf(`Training ${name}`, name, ({ train }) => train[name], false),
    ]),
    chartOf('Learning rate', 'rate', ({ lr }) => lr, false),
  ].filter(({ series }) => series.length > 0);
}
