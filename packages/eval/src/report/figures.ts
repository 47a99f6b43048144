// Metrics as text, the same on the terminal and in the report.
import { flatten, isTree } from '@millrace/core/internal';

type Figures = Record<string, number>;

/** A value of 0 or 1 does not show whether it is a count or a share. */
const COUNTS = [
  'steps',
  'rounds',
  'tokens',
  'split_tokens',
  'edges',
  'ranked_edges',
  'relations',
  'rows',
  'gallery',
  'labels',
  'support',
];

/** Also of a dotted name, such as `per_class.fraud.support`. */
export const isCountName = (name: string): boolean => COUNTS.includes(name.slice(name.lastIndexOf('.') + 1));

/** Empty for what is not a number. */
export function metricText(name: string, value: unknown): string {
  if (typeof value !== 'number') return '';
  const isCount = Number.isInteger(value) && (value > 1 || COUNTS.includes(name));
  return isCount ? value.toLocaleString('en-US') : value.toFixed(4);
}

const isFigures = (value: unknown): value is Figures =>
  isTree(value) && Object.values(value).every((figure) => typeof figure === 'number');

/** The metrics that have the same figures for several names, such as each class's recall, as rows under headings. */
export function gridsIn(metrics: object): Map<string, string[][]> {
  const grids = new Map<string, string[][]>();
  for (const [title, metric] of Object.entries(metrics)) {
    const rows = title !== 'baseline' && isTree(metric) ? Object.entries(metric) : [];
    if (rows.length === 0 || !rows.every((row): row is [string, Figures] => isFigures(row[1]))) continue;
    const columns = rows
      .map(([, row]) => Object.keys(row))
      .reduce((most, own) => (own.length > most.length ? own : most));
    const cells = rows.map(([name, row]) => [
      name,
      ...columns.map((column) => metricText(column, row[column])),
    ]);
    grids.set(title, [[title, ...columns], ...cells]);
  }
  return grids;
}

/** Cells under headings, beside the baseline's. `withDetail` adds the metrics that are tables, such as the loss by round. */
export function metricTables(
  { baseline = {}, ...own }: { readonly baseline?: object },
  title: string,
  withDetail: boolean,
): string[][][] {
  const [beside, grids] = [flatten(baseline), gridsIn(own)];
  const rows = [...flatten(Object.fromEntries(Object.entries(own).filter(([name]) => !grids.has(name))))]
    .filter(([name, value]) => typeof value === 'number' && (withDetail || !name.includes('.')))
    .map(([name, value]) => [name, metricText(name, value), metricText(name, beside.get(name))]);
  return [[[title, 'model', 'baseline'], ...rows], ...(withDetail ? grids.values() : [])];
}
