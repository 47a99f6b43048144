import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterAll } from 'vitest';

const root = realpathSync(mkdtempSync(join(tmpdir(), 'millrace-')));
afterAll(() => rmSync(root, { recursive: true, force: true, maxRetries: 3 }));

/** A new empty folder, which is removed after the test file. */
export const scratch = () => mkdtempSync(join(root, 't'));

/** A folder, new unless given, with these files written into it. */
export function folderOf(files, folder = scratch()) {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}

/** A new file, alone in its folder. */
export const scratchFile = (name, content) => join(folderOf({ [name]: content }), name);
