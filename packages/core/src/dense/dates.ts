// Dates and times as people and programs write them, and the numbers that a network gets from one. A time is taken as
// the clock showed it: a time zone is passed over, since what people do follows their own day.

/** Of the day and the month in a date such as 3/4/2024. */
export const DATE_ORDERS = ['dmy', 'mdy'] as const;
export type DateOrder = (typeof DATE_ORDERS)[number];

export const DATE_PARTS = ['days', 'month', 'day', 'weekday', 'hour'] as const;
export type DatePart = (typeof DATE_PARTS)[number];

/** `days` count from 1970 and `weekday` from Monday as 0. They and `hour` are NaN where the text does not say. */
export type DateParts = Readonly<Record<DatePart, number>>;

/** The parts that go round, so that 23:50 is near 00:10. */
export const PERIODS: Readonly<Partial<Record<DatePart, number>>> = { month: 12, weekday: 7, hour: 24 };

const LONGEST = 64;
const MS_PER_DAY = 86_400_000;
const MONTHS = 'january february march april may june july august september october november december'.split(
  ' ',
);
const WEEKDAY = /^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? /i;
const TIME =
  /(?:^|T|,? +(?:at )?)(\d\d?):(\d\d)(?::(\d\d)(?:[.,]\d+)?)? ?(?:([ap])\.?m\.?)? ?(?:Z|UTC|GMT|[A-Z]{1,3}[SDE]T)? ?(?:[-+]\d\d(?::?\d\d)?)?$/i;
const YEAR_FIRST = /^([12]\d{3})(?:([-/.])(\d\d?)\2(\d\d?)|-(\d\d))$/;
/** 1.2.10 is a version, so a short year needs slashes or two digits in each part. */
const YEAR_LAST = /^(?=.*\d{4}$|.*\/|.{8}$)(\d\d?)([-/.])(\d\d?)\2([12]\d{3}|\d\d)$/;
const DAY_AND_NAME = /^(?:(\d\d?)(?:st|nd|rd|th|\.)?[- /]?)?([a-z]{3,9})\.?,?[- /]?([12]\d{3}|\d\d)$/i;
const NAME_AND_DAY = /^([a-z]{3,9})\.?[- /](\d\d?)(?:st|nd|rd|th)?,?[- /]([12]\d{3}|\d\d)$/i;

const DIGITS_ONLY = /^((?:19|20)\d\d)(\d\d)(\d\d)(?:T?(\d\d)(\d\d)(\d\d)?Z?)?$/;
/** Seconds or milliseconds, from 1989 to 2033. */
const UNIX_TIME = /^([6-9]\d{8}|1\d{9})(?:\d{3})?(?:\.\d+)?$/;

/** 20240305, 20240305T1830 and Unix times as ISO 8601 has them in full. */
function withSeparators(text: string): string {
  const [, year, month, day, hours = '0', minutes = '00', seconds = '00'] = DIGITS_ONLY.exec(text) ?? [];
  if (year) return `${year}-${month}-${day} ${hours}:${minutes}:${seconds}`;
  const unix = UNIX_TIME.exec(text);
  return unix ? new Date(1000 * +unix[1]).toJSON() : text;
}

const monthNamed = (name: string): number =>
  MONTHS.findIndex((month) => month.startsWith(name.toLowerCase())) + 1;

/** POSIX's rule for two digits. */
const yearOf = (digits: string): number => +digits + (digits.length > 2 ? 0 : +digits < 69 ? 2000 : 1900);

function calendarIn(text: string, order?: DateOrder): [year: number, month: number, day: number] | undefined {
  let found;
  if ((found = YEAR_FIRST.exec(text))) return [+found[1], +(found[3] ?? found[5]), +(found[4] ?? 1)];
  if (order && (found = YEAR_LAST.exec(text)))
    return order === 'dmy'
      ? [yearOf(found[4]), +found[3], +found[1]]
      : [yearOf(found[4]), +found[1], +found[3]];
  if ((found = NAME_AND_DAY.exec(text))) return [yearOf(found[3]), monthNamed(found[1]), +found[2]];
  if ((found = DAY_AND_NAME.exec(text))) return [yearOf(found[3]), monthNamed(found[2]), +(found[1] ?? 1)];
  return undefined;
}

function hourOf([, hours, minutes, seconds = '0', half]: RegExpExecArray): number {
  if (+hours > (half ? 12 : 24) || +minutes > 59 || +seconds > 60) return NaN;
  const whole = half ? (+hours % 12) + (half.toLowerCase() === 'p' ? 12 : 0) : +hours;
  return whole + +minutes / 60 + +seconds / 3600;
}

/** `undefined` if the text is no date or time. Without `order`, 3/4/2024 is none. */
export function dateIn(text: string, order?: DateOrder): DateParts | undefined {
  if (text.length > LONGEST || !/\d/.test(text)) return undefined;
  text = withSeparators(text);
  const time = text.includes(':') ? TIME.exec(text) : null;
  const hour = time ? hourOf(time) : 0;
  if (Number.isNaN(hour)) return undefined;
  if (time?.index === 0) return { days: NaN, month: NaN, day: NaN, weekday: NaN, hour };
  const calendar = calendarIn(text.slice(0, time?.index).replace(WEEKDAY, ''), order);
  if (!calendar) return undefined;
  const [year, month, day] = calendar;
  const date = new Date(Date.UTC(year, month - 1, day));
  if (date.getUTCMonth() !== month - 1 || date.getUTCDate() !== day) return undefined;
  return { days: +date / MS_PER_DAY + hour / 24, month, day, weekday: (date.getUTCDay() + 6) % 7, hour };
}

/** One spelling for a date, however it was written: 2024-03-05 18:30:00. Any other text stays as it is. */
export function plainDate(text: string, order?: DateOrder): string {
  const date = dateIn(text, order);
  if (!date) return text;
  const seconds = Math.round(3600 * date.hour);
  const time = [seconds / 3600, (seconds / 60) % 60, seconds % 60]
    .map((part) => String(Math.floor(part)).padStart(2, '0'))
    .join(':');
  const midnight = new Date(Math.round(date.days - date.hour / 24) * MS_PER_DAY);
  return Number.isNaN(date.days) ? time : `${midnight.toJSON().slice(0, 10)} ${time}`;
}
