// Columns that a network must not see: identifiers and copies of the label give the class away, and texts that
// hardly repeat, and have no words or dates to share, can only be memorised.
import { sum } from '@millrace/core/lean';
import { detached } from '../inputs/delimited.js';
import { isIdName, isRowLabel, wordsOf } from '../inputs/column-names.js';
import type { Cell } from './cells.js';
import type { ColumnUse } from './column-uses.js';
import type { ColumnSurvey } from './survey.js';
import { ValueSample } from './value-sample.js';

/** With no more values than this a column may be categories, and with fewer rows a pattern may be chance. */
const FEW = 20;
/** Ages, years and the like may each occur once, but seldom this many of them. */
const MOST_STEPS = 150;
/** Of all the columns' samples together. */
const SAMPLED_VALUES = 2 ** 18;
const SERIAL = /^(no|nr|num|number|index|serial|row|record|code)$/;
const QUANTITY = /^(age|year|month|week|day|hour|minute|second|time|step|dose|depth|temperature|price)s?$/;

export const HARDLY_REPEATS = 'its texts hardly repeat';
export const NUMBERS_ROWS = 'it numbers the rows';
const HOLDS_IDS = 'it holds ids or row numbers';

/** What one column is like over all the files. */
export class ColumnProfile {
  readonly sample: ValueSample;
  /** Each class's one value, until a class shows two. */
  private byClass: Map<string, { value: string; rows: number; gaps: number }> | undefined = new Map();
  /** Whether each class's rows have a value, until a class shows both. */
  private filledByClass: Map<string, boolean> | undefined = new Map();

  constructor(columns: number) {
    this.sample = new ValueSample(Math.max(32, Math.min(1024, SAMPLED_VALUES / columns)));
  }

  get isFreeText(): boolean {
    return this.sample.different > FEW && this.sample.hardlyRepeats;
  }

  /** As with a date of cancelling, which only those who cancelled have. */
  get isFilledByClass(): boolean {
    return new Set(this.filledByClass?.values()).size > 1;
  }

  /** `label` is absent for a row without a class. */
  add(cell: Cell, label: string | undefined, rowHash: () => number): void {
    if (cell !== '') this.sample.add(cell, rowHash);
    if (label === undefined) return;
    if (this.filledByClass) {
      const isFilled = this.filledByClass.get(label);
      if (isFilled === undefined) this.filledByClass.set(detached(label), cell !== '');
      else if (isFilled !== (cell !== '')) this.filledByClass = undefined;
    }
    if (!this.byClass) return;
    let known = this.byClass.get(label);
    if (!known) this.byClass.set(detached(label), (known = { value: '', rows: 0, gaps: 0 }));
    known.rows++;
    if (cell === '') known.gaps++;
    else if ((known.value ||= detached(String(cell))) !== String(cell)) this.byClass = undefined;
  }

  /** Whether each class has a value of its own, which for one may be none. `classOf` merges a class's spellings. */
  copiesLabel(classOf: (label: string) => string): boolean {
    const byValue = new Map<string, string>();
    for (const [label, { value, rows, gaps }] of this.byClass ?? []) {
      if ((value && gaps > rows / 4) || (byValue.get(value) ?? classOf(label)) !== classOf(label))
        return false;
      byValue.set(value, classOf(label));
    }
    return byValue.size > 1 && new Set(byValue.values()).size === byValue.size;
  }
}

function isIdentifier(name: string, { sample }: ColumnProfile, surveys: readonly ColumnSurvey[]): boolean {
  if (!surveys.every(({ isWhole }) => isWhole)) return false;
  const [{ different }, { values, repeats }] = [sample, sample.repeats];
  const words = wordsOf(name);
  if (isIdName(name)) return different > FEW || (repeats === 0 && different > 2);
  if (different < FEW || words.some((word) => QUANTITY.test(word))) return false;
  if (surveys.every(({ countsRows }) => countsRows)) return true;
  const least = Math.min(...surveys.map((each) => each.least));
  const range = Math.max(...surveys.map((each) => each.most)) - least + 1;
  // How often the sampled values would repeat at least, if they were measurements in that range.
  const byChance = (values * different) / (2 * range);
  if (repeats > byChance / 10) return false;
  const isNumbering = (least === 0 || least === 1) && range <= 2 * different;
  return isNumbering || SERIAL.test(words.at(-1) ?? '') || (different > MOST_STEPS && byChance >= 10);
}

export interface Column {
  readonly name: string;
  readonly profile: ColumnProfile;
  /** In each file. */
  readonly surveys: readonly ColumnSurvey[];
  readonly isNumbers: boolean;
}

/** Why the column is left out, if it is. */
export function whyUnfit(
  { name, profile, surveys }: Column,
  use: ColumnUse,
  labels: { readonly counts: ReadonlyMap<string, number>; readonly classOf: (label: string) => string },
): string | undefined {
  if (isRowLabel(name)) return NUMBERS_ROWS;
  const hasRows = sum([...labels.counts.values()]) >= FEW;
  if (hasRows && profile.copiesLabel(labels.classOf))
    return 'it is a copy of the label, with one value for each class';
  if (use.kind === 'number') return isIdentifier(name, profile, surveys) ? HOLDS_IDS : undefined;
  if (use.kind === 'text' && !profile.isFreeText)
    return use.isIds && profile.sample.different > FEW ? HOLDS_IDS : undefined;
  if (use.kind === 'text' && !use.terms) return HARDLY_REPEATS;
  return hasRows && profile.isFilledByClass
    ? 'it is a copy of the label, since it is filled in for some classes and empty for the others'
    : undefined;
}

/** The column that names a row, among those that are left out. `ignored` are those that --ignore names. */
export function idColumn(
  columns: readonly Column[],
  unfit: readonly (string | undefined)[],
  ignored: readonly string[],
): string | undefined {
  const ids = columns.filter(
    ({ name }, i) => unfit[i] === HOLDS_IDS || unfit[i] === NUMBERS_ROWS || (unfit[i] && isIdName(name)),
  );
  const isUnique = ({ profile }: Column): boolean => profile.sample.repeats.repeats === 0;
  const texts = columns.filter((_, i) => unfit[i] === HARDLY_REPEATS);
  const named = ids.filter(({ name }) => isIdName(name));
  return (
    [...named, ...ids].find(isUnique)?.name ??
    ignored.find(isIdName) ??
    (texts.find(isUnique) ?? ids.at(0))?.name
  );
}
