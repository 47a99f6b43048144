// Results go to stdout, and everything else to stderr. All of it passes through here, so that a file name, a class
// or a model's text cannot steer the terminal.
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { Socket } from 'node:net';
import { setImmediate as nextTurn } from 'node:timers/promises';

/** Each string is one line: a line break inside it is shown as `\n`. */
export type Lines = string | readonly Lines[];

/** Control characters, line separators, and the marks that reorder the rest of a line. */
const UNPRINTABLE = /[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu;
const SHORT_ESCAPES: Partial<Record<string, string>> = { '\n': '\\n', '\r': '\\r', '\t': '\\t' };

/** Leaves the characters of `kept` as they are. The escapes are JSON's, so JSON keeps its meaning. */
export function printable(text: string, kept = ''): string {
  return text.replace(UNPRINTABLE, (character) =>
    kept.includes(character)
      ? character
      : (SHORT_ESCAPES[character] ?? `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`),
  );
}

export function textOf(lines: Lines): string {
  return typeof lines === 'string' ? `${printable(lines)}\n` : lines.map(textOf).join('');
}

let isQuiet = false;

/** For every rank but the first, which speaks for all. */
export function keepQuiet(): void {
  isQuiet = true;
}

export function say(message: Lines): void {
  if (!isQuiet) process.stderr.write(textOf(message));
}

export function warn(message: string): void {
  say(`Warning: ${message}`);
}

/** Throws if a file does not take all of it. A reader that has closed its pipe is no error. */
export function writeStdout(text: string): void {
  if (isQuiet) return;
  if (process.stdout instanceof Socket) return void process.stdout.write(text);
  try {
    // Node's own stream for a file ignores a short write, which is how a disk fills up.
    writeFileSync(1, text);
  } catch (error) {
    throw Object.assign(error as Error, { path: 'standard output' });
  }
}

/** Prints text as it comes, with its own line breaks and tabs, at the reader's pace and while there is one. */
export async function printStream(pieces: AsyncIterable<string>): Promise<void> {
  const { stdout } = process;
  let isClosed = false;
  const close = (): boolean => (isClosed = true);
  stdout.once('error', close);
  try {
    for await (const piece of pieces) {
      writeStdout(printable(piece, '\n\t'));
      if (stdout.writableNeedDrain) await once(stdout, 'drain').catch(close);
      else await nextTurn();
      if (isClosed) return;
    }
  } finally {
    stdout.off('error', close);
  }
}

/** With --json, stdout has the object alone and the text goes to stderr. */
export function printResult({ json }: { json?: boolean }, result: object, text: Lines): void {
  if (json) say(text);
  printEither({ json }, result, () => text);
}

/** The same for a result that has nothing to add on stderr. */
export function printEither({ json }: { json?: boolean }, result: object, text: () => Lines): void {
  writeStdout(textOf(json ? JSON.stringify(result) : text()));
}

export const count = (value: number): string => Math.round(value).toLocaleString('en-US');

export const counted = (value: number, one: string, many = `${one}s`): string =>
  `${count(value)} ${value === 1 ? one : many}`;

export const percent = (share: number): string => `${(100 * share).toFixed(1)}%`;

/** Columns of equal width: the first `leftAligned` to the left, the others to the right. */
export function table(cells: readonly (readonly string[])[], leftAligned = 1): string[] {
  const rows = cells.map((row) => row.map((cell) => printable(cell)));
  const widths = rows[0].map((_, column) =>
    rows.reduce((most, row) => Math.max(most, row[column].length), 0),
  );
  const padded = (cell: string, column: number): string =>
    column < leftAligned ? cell.padEnd(widths[column]) : cell.padStart(widths[column]);
  return rows.map((row) => row.map(padded).join('  ').trimEnd());
}
