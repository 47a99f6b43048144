// CSV that a spreadsheet opens without running any of it.
import { UserError } from '@millrace/core';

export function checkCsvPath(out: string): void {
  if (/\.(parquet|pq|npy|jsonl?|xlsx?|ods|gz)$/i.test(out))
    throw new UserError(`--out ${out}: these predictions are written as CSV. Give a name that ends in .csv.`);
}

/** Spreadsheets take text that starts so for a formula. A plain negative number is none. */
const FORMULA = /^(?![-+]\d+(\.\d+)?$)\s*[=+\-@]|^[\t\r]/;

/** Text that looks like a formula gets a leading apostrophe. Every line ends in a line feed. */
export async function toCsv(rows: readonly (readonly (string | number)[])[]): Promise<string> {
  const { default: papa } = await import('papaparse');
  // A spreadsheet that splits at semicolons or tabs must not find a new cell inside a text.
  const quotes = (value: unknown): boolean => typeof value === 'string' && /[;\t]/.test(value);
  const text = papa.unparse(rows as unknown[][], { escapeFormulae: FORMULA, newline: '\n', quotes });
  return rows.length > 0 ? `${text}\n` : '';
}
