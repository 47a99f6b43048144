// An evaluation on the terminal.
import { flatten } from '@millrace/core/internal';
import type { Evaluation } from '@millrace/eval';
import { gridsIn, metricText } from '@millrace/eval/internal';
import { table } from './terminal.js';

/** `withDetail` adds the metrics that are tables, such as the loss by round. Lists are for JSON only. */
export function metricsTable(
  { baseline = {}, ...own }: Evaluation['metrics'],
  title: string,
  withDetail: boolean,
): string[] {
  const [beside, grids] = [flatten(baseline), gridsIn(own)];
  const rows = [...flatten(Object.fromEntries(Object.entries(own).filter(([name]) => !grids.has(name))))]
    .filter(([name, value]) => typeof value === 'number' && (withDetail || !name.includes('.')))
    .map(([name, value]) => [name, metricText(name, value), metricText(name, beside.get(name))]);
  const tables = [[[title, 'model', 'baseline'], ...rows], ...(withDetail ? grids.values() : [])];
  return tables.flatMap((cells) => ['', ...table(cells)]).slice(1);
}
