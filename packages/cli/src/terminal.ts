// Results go to stdout, and everything else to stderr.

let isQuiet = false;

/** For every rank but the first, which speaks for all. */
export function keepQuiet(): void {
  isQuiet = true;
}

export function say(message: string): void {
  if (!isQuiet) process.stderr.write(`${message}\n`);
}

export function warn(message: string): void {
  say(`Warning: ${message}`);
}

/** With --json, stdout has the object alone and the text goes to stderr. */
export function printResult({ json }: { json?: boolean }, result: object, text: string): void {
  if (json) say(text);
  if (!isQuiet) process.stdout.write(`${json ? JSON.stringify(result) : text}\n`);
}

/** The same for a result that has nothing to add on stderr. */
export function printEither(
  { json }: { json?: boolean },
  result: object,
  text: () => string | undefined,
): void {
  const line = json ? JSON.stringify(result) : text();
  if (line !== undefined && !isQuiet) process.stdout.write(`${line}\n`);
}

export const count = (value: number): string => Math.round(value).toLocaleString('en-US');

export const counted = (value: number, one: string, many = `${one}s`): string =>
  `${count(value)} ${value === 1 ? one : many}`;

export const percent = (share: number): string => `${(100 * share).toFixed(1)}%`;

/** Columns of equal width: the first `leftAligned` to the left, the others to the right. */
export function table(rows: readonly (readonly string[])[], leftAligned = 1): string {
  const widths = rows[0].map((_, column) =>
    rows.reduce((most, row) => Math.max(most, row[column].length), 0),
  );
  const padded = (cell: string, column: number): string =>
    column < leftAligned ? cell.padEnd(widths[column]) : cell.padStart(widths[column]);
  return rows.map((row) => row.map(padded).join('  ').trimEnd()).join('\n');
}
