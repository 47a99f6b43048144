// An evaluation on the terminal.
import { metricTables } from '@millrace/eval';
import type { Scored } from '@millrace/recipes';
import { table } from './terminal.js';

/** As --json prints it. */
export const resultOf = ({ metrics, held_out }: Scored): object => ({ ...metrics, held_out });

export const metricsTable = (...args: Parameters<typeof metricTables>): string[] =>
  metricTables(...args)
    .flatMap((cells) => ['', ...table(cells)])
    .slice(1);
