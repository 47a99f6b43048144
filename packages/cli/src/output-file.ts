// Files that a command writes where the user says.
import { stat } from 'node:fs/promises';
import { dirname } from 'node:path';
import { UserError } from '@millrace/core';
import { makeFolder, unlessMissing, writeDurably } from '@millrace/core/internal';

export async function writeOutput(path: string, content: Parameters<typeof writeDurably>[1]): Promise<void> {
  await makeFolder(dirname(path));
  await writeDurably(path, content);
}

/** The same under any name or link. */
async function identityOf(path: string): Promise<string | undefined> {
  const stats = await unlessMissing(stat(path, { bigint: true }));
  return stats && `${stats.dev}:${stats.ino}`;
}

export async function refuseToReplace(out: string, files: readonly string[]): Promise<void> {
  const identity = await identityOf(out);
  if (identity === undefined) return;
  for (const file of files) {
    if ((await identityOf(file)) === identity)
      throw new UserError(`--out would replace an input, ${file}. Give it another name.`);
  }
}
