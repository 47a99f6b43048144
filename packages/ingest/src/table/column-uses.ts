// What a column is besides numbers or categories: dates, free text or codes.
import { UserError } from '@millrace/core';
import { DATE_ORDERS, type DateOrder, sum, type TermKind } from '@millrace/core/internal';
import { isIdName, wordsOf } from '../inputs/column-names.js';
import { quoted } from './cells.js';
import { type ColumnSurvey, STRAY_SHARE } from './survey.js';
import { placeIn } from './table-file.js';
import type { Column } from './unfit-columns.js';

export type ColumnUse =
  | { readonly kind: 'number'; readonly isCodes: boolean }
  /** Texts that are free have no categories. */
  | { readonly kind: 'text'; readonly terms?: TermKind; readonly isFree?: boolean; readonly isIds?: boolean }
  | { readonly kind: 'date'; readonly order?: DateOrder };

export const isFreeText = (use: ColumnUse): boolean => use.kind === 'text' && use.isFree === true;

/** Codes whose first characters name a wider region or group. */
const NESTED_CODE = /^(zip(code)?|postal(code)?|postcode|pincode|plz|cep|fips|icd|naics|sic|mcc)$/;
const CODE = /^(code|sku)$/;
const MOMENT = /^(date(time)?|time(stamp)?|ts|epoch|unix(time)?|utc|created|updated|modified|at)$/;
/** Above this, float32 rounds whole numbers into one another. */
const MOST_EXACT = 2 ** 24;
/** Fewer categories than this each have rows enough, and need not share words or prefixes. */
const MANY = 50;
const WORDY_SHARE = 0.3;

type Count = (survey: ColumnSurvey) => number;

type Surveyed = Pick<Column, 'name' | 'surveys'>;

const total = ({ surveys }: Surveyed, count: Count): number => sum(surveys.map(count));
const shareOf = (column: Surveyed, count: Count): number =>
  total(column, count) / total(column, ({ numbers, texts }) => numbers + texts);

const hasDigits = (column: Surveyed): boolean =>
  shareOf(column, ({ numbers, shapes }) => numbers + shapes.withDigits) > 0.5;

const isNamed = (name: string, ...patterns: RegExp[]): boolean =>
  wordsOf(name).some((word) => patterns.some((pattern) => pattern.test(word)));

/** Any ten digits could be a Unix time, so those need a name that says so. */
function holdsStamps(column: Surveyed): boolean {
  const { name, surveys } = column;
  if (isIdName(name) || !(shareOf(column, ({ stamps }) => stamps) >= 1 - STRAY_SHARE)) return false;
  return isNamed(name, MOMENT) || surveys.every(({ most }) => most < 1e8);
}

/** Whether a column's numbers are dates or long codes, which must be stored as text to keep their last digits. */
export function needsEveryDigit(column: Surveyed): boolean {
  const { name, surveys } = column;
  const isLong = surveys.every(({ isWhole }) => isWhole) && surveys.some(({ most }) => most > MOST_EXACT);
  return holdsStamps(column) || (isLong && isNamed(name, NESTED_CODE, CODE));
}

function holdsCodes(column: Column): boolean {
  const { name, surveys, profile } = column;
  const { different } = profile.sample;
  if (different <= 2 || !surveys.every(({ isWhole, least }) => isWhole && least >= 0)) return false;
  if (isIdName(name) || isNamed(name, NESTED_CODE, CODE)) return true;
  if (surveys.some(({ hasLeadingZero }) => hasLeadingZero)) return true;
  // Numbers of one length that often repeat, though they are few of those in their range.
  const [least, most] = [
    Math.min(...surveys.map((one) => one.least)),
    Math.max(...surveys.map((one) => one.most)),
  ];
  const isOneLength = least >= 1000 && String(least).length === String(most).length;
  return (
    isOneLength && most - least > 10 * different && total(column, ({ numbers }) => numbers) > 10 * different
  );
}

/** `isDeclared` is whether --text names the column. The order of a date's day and month is left open. */
export function useOf(column: Column, isDeclared: boolean): ColumnUse {
  if (column.isNumbers) return { kind: 'number', isCodes: holdsCodes(column) };
  const holdsDates = holdsStamps(column) || shareOf(column, ({ shapes }) => shapes.dates) >= 1 - STRAY_SHARE;
  if (holdsDates && !isDeclared) return { kind: 'date' };
  const { name, profile } = column;
  const isFree = profile.isFreeText;
  if (isIdName(name)) return { kind: 'text', isIds: !isDeclared && hasDigits(column) };
  if (!isFree && profile.sample.different <= MANY) return { kind: 'text' };
  if (isNamed(name, NESTED_CODE)) return { kind: 'text', terms: 'prefixes' };
  if (shareOf(column, ({ shapes }) => shapes.wordy) >= WORDY_SHARE)
    return { kind: 'text', terms: 'words', isFree };
  // The start of a code that hardly repeats is as likely that of a row number.
  return { kind: 'text', terms: !isFree && hasDigits(column) ? 'prefixes' : undefined };
}

const ordersNeededBy = (columns: readonly Column[]): DateOrder[] =>
  DATE_ORDERS.filter((order) =>
    columns.some(({ surveys }) => surveys.some(({ shapes }) => shapes.first[order])),
  );

/** The order that a column's own dates need, or else the one that was given, or else that of the table's other dates. */
export function dateOrderOf(
  column: Column,
  dates: readonly Column[],
  given?: DateOrder,
): DateOrder | undefined {
  function sighting(key: DateOrder | 'either'): string | undefined {
    const survey = column.surveys.find(({ shapes }) => shapes.first[key]);
    const first = survey?.shapes.first[key];
    return first && `${placeIn(survey.table, first.line)}: ${quoted(first.cell)}`;
  }
  const own = ordersNeededBy([column]);
  if (own.length > 1)
    throw new UserError(
      `${sighting('dmy')} has the day first, but ${sighting('mdy')} has the month first. Write the column ${quoted(column.name)} in one way, or name it with --ignore.`,
    );
  const doubt = sighting('either');
  if (own.length > 0 || !doubt) return own.at(0);
  const others = ordersNeededBy(dates);
  if (given || others.length === 1) return given ?? others[0];
  // Dates with points have the day first wherever they are written.
  if (/"\d+\./.test(doubt)) return 'dmy';
  throw new UserError(
    `${doubt} could have the day or the month first. Say which with --dates dmy or --dates mdy.`,
  );
}
