// What a network sees of a table's rows: when two are the same, and whether that can be chance.
import { plainDate, spellingKey, termsIn } from '@millrace/core/internal';
import { fingerprintOf, keyOf } from '../fingerprint.js';
import { detached } from '../inputs/delimited.js';
import { type ColumnUse, isFreeText } from './column-uses.js';

export type Values = (number | string)[];

/** More different numbers than this are measurements, which could also have been any value between them. */
const MOST_CODES = 12;
const MOST_REMEMBERED = 2 ** 15;

/** A function that hashes a row's values in the given columns. Of free text, only the words count. */
export function rowHasher(
  numbersAt: readonly number[],
  textsAt: readonly number[],
  uses: readonly ColumnUse[],
): (row: Values) => bigint {
  const numbers = new Float32Array(numbersAt.length);
  const spellings = new Map<string, string>();
  function spelling(text: string): string {
    const known = spellings.get(text);
    if (known !== undefined) return known;
    if (spellings.size < MOST_REMEMBERED) spellings.set((text = detached(text)), spellingKey(text));
    return spellingKey(text);
  }
  function seen(text: string, use: ColumnUse): string {
    if (use.kind === 'date') return plainDate(text, use.order);
    return isFreeText(use) ? termsIn(text, 'words').join(' ') : spelling(text);
  }
  return (row) => {
    // -0 is 0, and a NaN may have any bits.
    numbersAt.forEach((at, i) => (numbers[i] = Number.isNaN(row[at]) ? Infinity : (row[at] as number) + 0));
    if (textsAt.length === 0) return keyOf(numbers);
    return keyOf(numbers) ^ fingerprintOf(textsAt.map((at) => seen(row[at] as string, uses[at])).join('\0'));
  };
}

function possibleValues(seen: ReadonlySet<number | string>): number {
  const numbers = Float64Array.from([...seen].filter(Number.isFinite) as number[]).sort();
  if (numbers.length <= MOST_CODES) return seen.size;
  const step = numbers.reduce(
    (least, value, i) => (i ? Math.min(least, value - numbers[i - 1]) : least),
    Infinity,
  );
  return Math.round((numbers[numbers.length - 1] - numbers[0]) / step) + 1;
}

/** Whether a table has more training rows than its columns' values can make different ones, so that some must repeat. */
export class PossibleRows {
  /** Until they allow for too many rows. */
  private seen: Set<number | string>[] | undefined;
  private product = 1;
  private training = 0;

  /** `rows` counts those of all splits. */
  constructor(
    private readonly columns: readonly number[],
    private readonly rows: number,
  ) {
    this.seen = columns.map(() => new Set());
  }

  add(row: Values, isTraining: boolean): void {
    this.training += Number(isTraining);
    this.seen?.forEach((values, i) => {
      const value = row[this.columns[i]];
      if (values.has(value)) return;
      this.product *= (values.size + 1) / Math.max(1, values.size);
      values.add(typeof value === 'string' ? detached(value) : value);
    });
    if (this.product > this.rows + 0.5) this.seen = undefined;
  }

  get areFew(): boolean {
    return (
      (this.seen?.reduce((product, values) => product * possibleValues(values), 1) ?? Infinity) <
      this.training
    );
  }
}
