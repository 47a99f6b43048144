// A split by time: validation gets the latest rows, as a model in use meets rows that are later than all it has seen.
import { UserError } from '@millrace/core';
import { dateIn } from '@millrace/core/internal';
import { quoted } from './cells.js';
import type { TablePlan } from './plan.js';
import type { Values } from './row-content.js';

const MS_PER_DAY = 86_400_000;

export class Timeline {
  /** Of each row. NaN for one that has no time, or that an input holds out already. */
  private readonly times: number[] = [];
  private untimed = 0;

  constructor(
    private readonly plan: TablePlan,
    private readonly column: number,
  ) {}

  add(row: Values, isTraining: boolean): void {
    const [use, value] = [this.plan.uses[this.column], row[this.column]];
    const time = use.kind === 'date' ? (dateIn(value as string, use.order)?.days ?? NaN) : (value as number);
    this.times.push(isTraining ? time : NaN);
    if (isTraining && Number.isNaN(time)) this.untimed++;
  }

  /** The nearest to `share` of the rows that keeps those of one time together. Nothing if the share is 0. */
  latest(share: number): { has: (index: number) => boolean; note: string } | undefined {
    if (share === 0) return undefined;
    const { times, plan, column, untimed } = this;
    const sorted = Float64Array.from(times.filter(Number.isFinite)).sort();
    const wanted = (1 - share) * sorted.length;
    let cut = Infinity;
    for (let i = 1; i < sorted.length; i++)
      if (sorted[i] > sorted[i - 1] && Math.abs(i - wanted) < Math.abs(cut - wanted)) cut = i;
    const name = quoted(plan.names[column]);
    if (cut === Infinity)
      throw new UserError(
        `--time needs rows of different dates or numbers, and the column ${name} has none.`,
      );
    const first = sorted[cut];
    const shown =
      plan.uses[column].kind === 'date'
        ? new Date(Math.round(first * MS_PER_DAY)).toJSON().slice(0, 19).replace('T', ' ')
        : first;
    const rest = untimed > 0 ? ` Rows without one are trained on: ${untimed}.` : '';
    return {
      has: (index) => times[index] >= first,
      note: `Validation has the rows whose ${name} is ${shown} or later.${rest}`,
    };
  }
}
