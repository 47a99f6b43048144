// The streaming reader of CSV, TSV and the like, compressed or not. It knows separators, quotes and lines; what a
// header, a title or a comment is, and how many cells a row needs, is the caller's to say.
import { createReadStream } from 'node:fs';
import { UserError } from '@millrace/core';
import type Papaparse from 'papaparse';
import { textOf, unpacked } from './content.js';
import { otherFormatOf } from './other-formats.js';

/** In characters. A longer row is nearly always a quote that was never closed, or no table at all. */
export const MAX_ROW_LENGTH = 2 ** 21;
/** On a tie the earlier wins: commas are common inside the cells of files that use the others. */
const SEPARATORS = ['\t', ';', ',', '|'];
/** Text with a NUL is refused, so this splits no line. */
const NO_SEPARATOR = '\0';
/** How much of the start the separator is chosen from. */
const SAMPLE = { characters: 2 ** 15, rows: 200 };

export interface TextSource {
  /** Its name in messages, and its path unless `bytes` is given. */
  readonly source: string;
  readonly bytes?: AsyncIterable<Uint8Array>;
  readonly encoding?: string;
}

export interface DelimitedOptions {
  /** Unless given: what a first line such as `sep=;` says, or else what splits the first rows most evenly. */
  readonly separator?: string;
  /** Lets runs of spaces separate cells where nothing else does. */
  readonly spaces?: boolean;
  /** Tells the heading of the only column that is wanted. If it has a line to itself, nothing separates cells. */
  readonly isHeading?: (cell: string) => boolean;
}

/** Some rows in order, at least one. Cells are trimmed, and rows whose cells are all empty are left out. */
export interface DelimitedRows {
  readonly rows: string[][];
  /** The line on which each row starts, counted from 1. */
  readonly lines: number[];
  readonly separator: string;
}

async function* piecesOf(
  input: TextSource,
  atLeast: () => number,
): AsyncGenerator<{ text: string; isLast: boolean }> {
  const content = unpacked(input.source, input.bytes ?? createReadStream(input.source));
  let text = '';
  for await (const more of textOf(input, content)) {
    if ((text += more).length < atLeast()) continue;
    yield { text, isLast: false };
    text = '';
  }
  yield { text: `${text}\n`, isLast: true };
}

/** Normalising sorts a letter's accents in quadratic time. Looking at every 250th place finds a pile of 750. */
function hasPileOfAccents(text: string): boolean {
  const pile = /\p{M}{501}/uy;
  for (let at = 0; at < text.length; at += 250) {
    pile.lastIndex = at;
    if (pile.test(text)) return true;
  }
  return false;
}

/** A cell that starts with a quote, and what follows its closing quote. One that is not closed runs to the end. */
const QUOTED_CELL = /(?<![^\t\n])"[^"]*(?:""[^"]*)*(?:"([^\t\n]*)|$)/g;

/**
 * Many TSV files quote nothing, so a cell may be `"Hello," she said`. No writer that quotes leaves text after a closing
 * quote, except R, which marks it with a backslash. Such a cell is quoted here, for the parser to give it back whole.
 */
function withSpeechQuoted(text: string, separator: string): string {
  if (separator !== '\t') return text;
  return text.replace(QUOTED_CELL, (cell, after: string | undefined, at: number) => {
    const isWhole = at + cell.length < text.length;
    const isSpeech = after?.trim() && isWhole && !/[\t\n]|\\"/.test(cell);
    return isSpeech ? `"${cell.replaceAll('"', '""')}"` : cell;
  });
}

type Parse = (text: string, separator: string, isWhole: boolean) => Papaparse.ParseResult<string[]>;

/** Trims the cells in place. Returns no cells for a blank row. */
function tidy(row: string[], separator: string): string[] {
  let isBlank = true;
  for (let i = 0; i < row.length; i++) {
    const cell = row[i].trim();
    // The parser sees no quotes in `a, "b"`.
    row[i] = cell.length < row[i].length && /^"[^"]*"$/.test(cell) ? cell.slice(1, -1) : cell;
    isBlank &&= cell === '';
  }
  if (isBlank) return [];
  return separator === ' ' ? row.filter(Boolean) : row;
}

function chooseSeparator(start: string, parse: Parse, spaces: boolean): string {
  const lines = start.split('\n', SAMPLE.rows).filter((line) => line.trim());
  const uncommented = lines.filter((line) => !line.startsWith('#'));
  const sample = (uncommented.length > 0 ? uncommented : lines).join('\n');
  /** The share of the rows that have the commonest number of cells above one. */
  function evenness(separator: string): number {
    const rows = parse(withSpeechQuoted(`${sample}\n`, separator).slice(0, -1), separator, true).data;
    const counts = new Map<number, number>();
    for (const { length } of rows.map((row) => tidy(row, separator)))
      if (length > 1) counts.set(length, (counts.get(length) ?? 0) + 1);
    return Math.max(0, ...counts.values()) / Math.max(1, rows.length);
  }
  const scores = SEPARATORS.map(evenness);
  const best = Math.max(...scores);
  if (spaces && best < 0.5 && evenness(' ') > best) return ' ';
  return best > 0 ? SEPARATORS[scores.indexOf(best)] : ',';
}

/** Titles may stand above the heading, so the first line that has it decides. */
function standsAlone(start: string, isHeading: (cell: string) => boolean): boolean {
  const holds = (cell: string): boolean => isHeading(cell.replaceAll('"', '').trim());
  const header = start
    .split('\n', SAMPLE.rows)
    .find((line) => holds(line) || SEPARATORS.some((separator) => line.split(separator).some(holds)));
  return header !== undefined && holds(header);
}

/**
 * Reads a table a piece at a time. A cell may be a slice that keeps its whole piece alive, so pass one that
 * is kept for long through `detached`.
 */
export async function* readDelimited(
  from: string | TextSource,
  options: DelimitedOptions = {},
): AsyncGenerator<DelimitedRows> {
  const input = typeof from === 'string' ? { source: from } : from;
  const { Parser } = (await import('papaparse')).default;
  const parse: Parse = (text, delimiter, isWhole) =>
    new Parser({ delimiter, newline: '\n' }).parse(text, 0, !isWhole) as Papaparse.ParseResult<string[]>;
  let separator: string | undefined;
  let isOneColumn = false;
  let [line, rest] = [1, ''];
  const fault = (cause: string): UserError => new UserError(`${input.source}, line ${line}: ${cause}.`);

  // An unfinished row is parsed again with each piece, so the pieces grow with it.
  const wanted = (): number =>
    Math.max(SAMPLE.characters, Math.min(rest.length, MAX_ROW_LENGTH - rest.length));
  for await (const piece of piecesOf(input, wanted)) {
    if (hasPileOfAccents(piece.text))
      throw new UserError(`${input.source} has more than the limit of 500 accents on one letter.`);
    // An accent may be stored with its letter or after it, and both must make the same id or class.
    let text = (rest + piece.text).normalize();
    if (separator === undefined) {
      const format = otherFormatOf(text);
      if (format) throw new UserError(`${input.source} ${format}.`);
      const stated = /^"?sep=(.)"?[,;\t]*\n/i.exec(text);
      if (stated) [text, line] = [text.slice(stated[0].length), 2];
      separator = options.separator ?? stated?.[1] ?? chooseSeparator(text, parse, options.spaces ?? false);
      isOneColumn = options.isHeading !== undefined && standsAlone(text, options.isHeading);
    }
    const splitAt = isOneColumn ? NO_SEPARATOR : separator;
    text = withSpeechQuoted(text, splitAt);
    const { data, errors, meta } = parse(text, splitAt, piece.isLast);
    const hasQuotes = text.includes('"');
    const result: DelimitedRows = { rows: [], lines: [], separator };
    for (let index = 0; index < data.length; index++) {
      if (errors.length > 0 && errors[0].row === index)
        throw fault('a quoted cell is not closed. Close it, and write a quote inside a cell twice');
      const start = line++;
      if (hasQuotes)
        for (const cell of data[index]) if (cell.includes('\n')) line += cell.split('\n').length - 1;
      const row = tidy(data[index], separator);
      if (row.length === 0) continue;
      result.rows.push(row);
      result.lines.push(start);
    }
    if (result.rows.length > 0) yield result;
    rest = text.slice(meta.cursor);
    if (rest.length > MAX_ROW_LENGTH)
      throw fault(`the row is longer than the limit of ${MAX_ROW_LENGTH} characters. Is a quote left open?`);
  }
}

/** A copy of a cell that holds on to nothing else. */
export const detached = (cell: string): string => structuredClone(cell);
