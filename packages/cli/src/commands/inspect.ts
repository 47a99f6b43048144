import { inspect } from '@millrace/recipes/data';
import { TERMINAL } from '../progress.js';
import { printEither, table } from '../terminal.js';

/** A row for each value, by its dotted key. */
function rowsOf(value: unknown, key: string): string[][] {
  if (typeof value === 'object' && value !== null && !Array.isArray(value))
    return Object.entries(value).flatMap(([name, inner]) => rowsOf(inner, key ? `${key}.${name}` : name));
  return value === undefined ? [] : [[key, typeof value === 'string' ? value : JSON.stringify(value)]];
}

export async function run(path: string, flags: { json?: boolean }): Promise<void> {
  const description = await inspect(path, { log: TERMINAL });
  printEither(flags, description, () => table(rowsOf(description, ''), 2));
}
