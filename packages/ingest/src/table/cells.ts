// What a cell holds: nothing, a number as people and spreadsheets write them, or text.

/** Delimited files give text; Parquet gives numbers too. */
export type Cell = string | number;
export type DecimalMark = '.' | ',';

const MISSING = /^(na|n\/a|nan|null|<na>|\?|\\n|#n\/a|#(div\/0|value|ref|num|null)!|#name\?)$/i;
/** These may be categories, but among numbers they can only be gaps. */
const NO_NUMBER = /^(none|nil|missing|unknown|n\.a\.?|[-–—.]|--+)$/i;

export type IsMissing = (cell: Cell) => boolean;

/** `texts` replace the usual spellings. An empty cell is always missing. */
export function missingTest(texts?: readonly string[]): IsMissing {
  const given = texts && new Set(texts);
  return (cell) =>
    cell === '' ||
    (given?.has(String(cell)) ?? (typeof cell === 'string' && cell.length < 8 && MISSING.test(cell)));
}

export const isNoNumber = (cell: string): boolean => NO_NUMBER.test(cell);

const LONGEST_NUMBER = 64;
const PLAIN = /^-?\d+(\.\d+)?$/;
/** With a decimal point. Groups of two digits are India's. */
const WITH_POINT = /^[-+]?((\d+|[1-9]\d{0,2}((,\d{2,3})*,\d{3}|([\s'’]\d{3})+))(\.\d*)?|\.\d+)(e[-+]?\d+)?$/i;
/** What could be a thousand and more with a decimal comma. */
const COULD_BE_GROUPED = /^-?[1-9]\d{0,2}\.\d{3}$/;

function withPoint(text: string): number {
  return WITH_POINT.test(text) ? Number(text.replace(/[,\s'’]/g, '')) : NaN;
}

/** The cell's value if the decimal mark is a point, and if it is a comma. NaN where it is no number then. */
export function readings(cell: Cell): [point: number, comma: number] {
  if (typeof cell === 'number') return [cell, cell];
  if (cell.length > LONGEST_NUMBER) return [NaN, NaN];
  if (PLAIN.test(cell) && !COULD_BE_GROUPED.test(cell)) return [+cell, cell.includes('.') ? NaN : +cell];
  const text = cell
    .replace(/[！-～]+/g, (fullWidth) => fullWidth.normalize('NFKC'))
    .replace(/^'|^="(.*)"$/, '$1')
    .replace(/\s?\p{Sc}\s?/u, '')
    .replace(/^[−–]/, '-')
    .replace(/^\((.*)\)$|^(.*\d)-$/, '-$1$2');
  const digits = text.replace(/\s?%$/, '');
  const unit = digits === text ? 1 : 100;
  const swapped = digits.replace(/[.,]/g, (mark) => (mark === '.' ? ',' : '.'));
  return [withPoint(digits) / unit, withPoint(swapped) / unit];
}

/** `mark` decides only where both readings are possible. */
export function numberIn(cell: Cell, mark: DecimalMark = '.'): number {
  const [point, comma] = readings(cell);
  return Number.isNaN(point) || (mark === ',' && !Number.isNaN(comma)) ? comma : point;
}

export const isNumber = (cell: Cell): boolean => !Number.isNaN(numberIn(cell));

/** The "mm" of "40.3 mm". */
export function unitOf(text: string): string | undefined {
  return /^[-+]?\d[\d.,]{0,20}\s?([\p{L}\p{So}][\p{L}/²³]{0,7})$/u.exec(text)?.[1];
}

/** One spelling for a class or category, whichever program saved it: 1.0 is 1, and TRUE is true. */
export function nameIn(cell: Cell): string {
  const text = String(cell).normalize();
  if (/^(true|false)$/i.test(text)) return text.toLowerCase();
  return text
    .replace(/^(-?\d+)[.,]0{1,2}$|^(-?\d+)\.0{4,}(e\+00)?$/, '$1$2')
    .replace(/^(-?\d+),(\d{1,2})$/, '$1.$2');
}

/** For a message. */
export function quoted(cell: Cell): string {
  const text = String(cell);
  return JSON.stringify(text.length > 40 ? `${text.slice(0, 40)}…` : text);
}
