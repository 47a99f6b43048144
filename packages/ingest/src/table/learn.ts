// Learns each column's encoding from the training rows.
import { type ColumnEncoding, DATE_PARTS, dateIn, type DateOrder } from '@millrace/core/internal';
import { countOne } from '../examples/classes.js';
import { quoted, unitOf } from './cells.js';
import type { ColumnUse } from './column-uses.js';
import { Moments } from './moments.js';
import type { TablePlan } from './plan.js';
import type { Values } from './row-content.js';
import { mergedCounts, spellingsIn } from './spellings.js';
import { HARDLY_REPEATS } from './unfit-columns.js';
import { Vocabulary } from './vocabulary.js';

/** The commonest categories get an input each. */
const MOST_CATEGORIES = 1000;
/** Among more categories than this, those of a row or two would only let the network memorise those rows. */
const [MANY_CATEGORIES, LEAST_ROWS] = [100, 3];
/** Categories that first appear after this many others are not counted. */
const MOST_COUNTED = 20_000;
/** Up to this many texts such as "36 months" may well be meant as categories. */
const FEW_MEASURES = 5;
/** A date is compared with those of this many columns before it. */
const MOST_EARLIER_DATES = 4;

/** The encoding, unless the column is of no use, and anything that the user should know. */
export interface Learnt {
  readonly encoding?: ColumnEncoding;
  readonly note?: string;
}

export interface ColumnLearner {
  /** `label` is empty where there are no classes. */
  add(value: number | string, label: string, row: Values): void;
  /** `unfit` is why the column is left out, if it is. */
  finish(unfit?: string): Learnt;
}

const leftOut = (name: string, why: string): Learnt => ({
  note: `The column ${quoted(name)} is left out: ${why}.`,
});

const overruled = (name: string, why: string): Learnt => leftOut(name, `${why}. --keep would keep it`);

function commonest<Key extends number | string>(counts: ReadonlyMap<Key, number>): Key[] {
  const byCount = [...counts].sort(([a, ofA], [b, ofB]) => ofB - ofA || (a < b ? -1 : 1));
  const least = byCount.length > MANY_CATEGORIES && byCount[0][1] >= LEAST_ROWS ? LEAST_ROWS : 1;
  return byCount.slice(0, MOST_CATEGORIES).flatMap(([key, count]) => (count >= least ? [key] : []));
}

export function numberLearner(name: string, isCodes = false): ColumnLearner {
  const [moments, counts] = [new Moments(), new Map<number, number>()];
  let missing = false;
  return {
    add(value: number) {
      if (Number.isNaN(value)) return void (missing = true);
      moments.add(value);
      if (isCodes && (counts.size < MOST_COUNTED || counts.has(value)))
        counts.set(Math.fround(value), (counts.get(Math.fround(value)) ?? 0) + 1);
    },
    finish(unfit) {
      if (moments.count === 0) return leftOut(name, 'it is empty');
      if (unfit) return overruled(name, unfit);
      const encoding = { name, kind: 'number' as const, ...moments.scaling, missing };
      const codes = commonest(counts).filter((code) => (counts.get(code) ?? 0) >= LEAST_ROWS);
      if (codes.length === 0) return { encoding };
      return {
        encoding: { ...encoding, codes: codes.sort((a, b) => a - b) },
        note: `The column ${quoted(name)} is read as numbers and as ${codes.length} codes.`,
      };
    },
  };
}

function aboutUnit(texts: readonly string[]): string | undefined {
  const unit = unitOf(texts[0]);
  if (!unit || texts.length <= FEW_MEASURES || texts.some((text) => unitOf(text) !== unit)) return undefined;
  return `its numbers have a unit, as in ${quoted(texts[0])}. Remove it to have them read as numbers`;
}

function textLearner(
  name: string,
  use: Extract<ColumnUse, { kind: 'text' }>,
  isKept: boolean,
): ColumnLearner {
  const counts = new Map<string, number>();
  const vocabulary = use.terms && new Vocabulary(use.terms);
  let missing = false;
  return {
    add(value: string, label) {
      if (value === '') return void (missing = true);
      if (counts.size < (use.isFree ? MOST_CATEGORIES : MOST_COUNTED) || counts.has(value))
        countOne(counts, value);
      vocabulary?.add(value, label);
    },
    finish(unfit) {
      if (counts.size === 0) return leftOut(name, 'it is empty');
      const unit = aboutUnit([...counts.keys()]);
      if (unfit === HARDLY_REPEATS && unit) return leftOut(name, unit);
      if (unfit) return overruled(name, unfit);
      const known = vocabulary?.known ?? [];
      const terms = vocabulary && known.length > 0 ? { terms: { kind: vocabulary.kind, known } } : undefined;
      if (use.isFree && !isKept) {
        const copy = vocabulary?.copyOfLabel;
        if (copy) return overruled(name, `the word ${quoted(copy)} in it is a copy of the label`);
        if (!terms) return overruled(name, HARDLY_REPEATS);
      }
      const spellings = spellingsIn(name, counts);
      const merged = mergedCounts(counts, spellings);
      const categories = use.isFree && terms ? [] : commonest(merged).sort();
      const encoding = { name, kind: 'text' as const, categories, ...terms, missing };
      const start = `The column ${quoted(name)} is read as`;
      if (unit) return { encoding, note: `${start} text: ${unit}.` };
      if (terms) {
        const others = categories.length > 0 ? `${categories.length} categories and ` : '';
        return { encoding, note: `${start} ${others}${known.length} ${use.terms}.` };
      }
      const cut = `Of the column ${quoted(name)}, only the ${categories.length} commonest texts are told apart.`;
      return { encoding, note: categories.length < merged.size ? cut : spellings.note };
    },
  };
}

interface DateColumn {
  readonly name: string;
  readonly at: number;
  readonly order?: DateOrder;
}

function dateLearner({ name, order }: DateColumn, earlier: readonly DateColumn[]): ColumnLearner {
  const [byPart, elapsed] = [DATE_PARTS, earlier].map((each) => each.map(() => new Moments()));
  let [missing, strays] = [false, 0];
  return {
    add(value: string, _, row) {
      const date = dateIn(value, order);
      missing ||= !date;
      if (!date) return void (strays += Number(value !== ''));
      DATE_PARTS.forEach((part, i) => byPart[i].add(date[part]));
      earlier.forEach((other, i) =>
        elapsed[i].add(date.days - (dateIn(row[other.at] as string, other.order)?.days ?? NaN)),
      );
    },
    finish(unfit) {
      if (unfit) return overruled(name, unfit);
      const parts = DATE_PARTS.flatMap((part, i) =>
        byPart[i].varies ? [{ part, ...byPart[i].scaling }] : [],
      );
      if (parts.length === 0) return leftOut(name, 'its dates do not vary');
      const since = earlier.flatMap(({ name }, i) =>
        elapsed[i].varies ? [{ name, ...elapsed[i].scaling }] : [],
      );
      const first = order ? `, with the ${order === 'dmy' ? 'day' : 'month'} first` : '';
      const rest = strays > 0 ? ` Training rows in which it is no date count as missing: ${strays}.` : '';
      return {
        encoding: { name, kind: 'date', order, parts, since, missing },
        note: `The column ${quoted(name)} is read as ${parts[0].part === 'days' ? 'dates' : 'times'}${first}.${rest}`,
      };
    },
  };
}

/** One for each of the plan's columns. */
export function learnersFor({ names, uses, unfit, kept }: TablePlan): ColumnLearner[] {
  const dates: DateColumn[] = [];
  return uses.map((use, at) => {
    const name = names[at];
    if (use.kind === 'number') return numberLearner(name, use.isCodes && !unfit[at]);
    if (use.kind === 'text') return textLearner(name, unfit[at] ? { kind: 'text' } : use, kept.has(name));
    const column = { name, at, order: use.order };
    const learner = dateLearner(column, dates.slice(-MOST_EARLIER_DATES));
    if (!unfit[at]) dates.push(column);
    return learner;
  });
}

/** The time between two columns' dates needs the days of both, which a date that never changes does not give. */
export function withKnownDates(columns: readonly ColumnEncoding[]): ColumnEncoding[] {
  const withDays = new Set(
    columns.flatMap((column) =>
      column.kind === 'date' && column.parts[0].part === 'days' ? [column.name] : [],
    ),
  );
  return columns.map((column) =>
    column.kind === 'date'
      ? {
          ...column,
          since: column.since.filter(({ name }) => withDays.has(name) && withDays.has(column.name)),
        }
      : column,
  );
}
