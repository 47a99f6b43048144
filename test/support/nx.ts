import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { NX, ROOT, run } from './command.js';

/** A new folder inside the workspace, and a function that runs an Nx target there and gives what it printed. */
export function nxInNewFolder() {
  mkdirSync(join(ROOT, '.cache'), { recursive: true });
  const cwd = mkdtempSync(join(ROOT, '.cache', 'test-'));
  onTestFinished(() => rmSync(cwd, { recursive: true }));
  async function nx(...args) {
    const { status, stdout, stderr } = await run(args, { command: NX, cwd });
    expect(status, stdout + stderr).toBe(0);
    return stdout + stderr;
  }
  return { cwd, nx };
}
