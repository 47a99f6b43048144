// Small files that are read whole.
import { readFile, stat } from 'node:fs/promises';
import { atPath, UserError } from './errors.js';
import { unlessMissing } from './files.js';

/** A manifest with 100,000 shards has 40 MB. */
const MAX_TEXT_BYTES = 2 ** 28;

/** UTF-8 text, without its byte-order mark. */
export async function readText(path: string): Promise<string> {
  if ((await stat(path)).size > MAX_TEXT_BYTES)
    throw new UserError(`${path} is larger than the limit of 256 MB for a file that is read whole.`);
  const bytes = await readFile(path).catch((error: unknown) => {
    throw atPath(error, path);
  });
  return new TextDecoder().decode(bytes);
}

/** `undefined` for text that is not JSON. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** `undefined` if the file is missing or is not JSON. */
export async function readJson(path: string): Promise<unknown> {
  return parseJson((await unlessMissing(readText(path))) ?? '');
}
