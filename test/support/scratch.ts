import { mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll } from 'vitest';

const root = realpathSync(mkdtempSync(join(tmpdir(), 'millrace-')));
afterAll(() => rmSync(root, { recursive: true, force: true, maxRetries: 3 }));

/** A new empty folder, which is removed after the test file. */
export const scratch = () => mkdtempSync(join(root, 't'));

/** A new file, alone in its folder. */
export function scratchFile(name, content) {
  const path = join(scratch(), name);
  writeFileSync(path, content);
  return path;
}
