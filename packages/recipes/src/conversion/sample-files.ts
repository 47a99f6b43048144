// Puts simulated files into a folder that may hold the user's own. They are made in a hidden folder first, and none is
// moved until it is known that none takes the place of a file that `sample` did not write.
import { lstatSync, readdirSync, renameSync, type Stats, utimesSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { dirname, join, relative } from 'node:path';
import { UserError } from '@millrace/core';
import { makeFolder, sha256, sha256OfFile } from '@millrace/core/internal';

/**
 * The milliseconds in a simulated file's date follow from its name and size. That tells it from one that was edited,
 * with no list of files to leave among the data.
 */
const stampOf = (name: string, { size }: Stats): number =>
  1 + (parseInt(sha256(`${size} ${name}`).slice(0, 8), 16) % 999);

const isStamped = (name: string, stats: Stats): boolean =>
  Math.round(stats.mtimeMs) % 1000 === stampOf(name, stats);

async function refuseToReplace(name: string, staging: string, out: string): Promise<void> {
  const path = join(out, name);
  const stats = lstatSync(path, { throwIfNoEntry: false });
  if (!stats) return;
  if (
    stats.isFile() &&
    (isStamped(name, stats) || (await sha256OfFile(path)) === (await sha256OfFile(join(staging, name))))
  )
    return;
  throw new UserError(
    `${path} is not as millrace sample left it. Choose another --out, or add --replace to overwrite it.`,
  );
}

export async function placeSimulatedFiles(
  { out, replace }: { readonly out: string; readonly replace?: boolean },
  simulate: (folder: string) => Promise<void>,
): Promise<void> {
  await makeFolder(out);
  const staging = await mkdtemp(join(out, '.simulating-'));
  try {
    await simulate(staging);
    const names = readdirSync(staging, { recursive: true, withFileTypes: true })
      .filter((entry) => !entry.isDirectory())
      .map(({ parentPath, name }) => relative(staging, join(parentPath, name)));
    if (!replace) for (const name of names) await refuseToReplace(name, staging, out);
    for (const folder of new Set(names.map(dirname))) await makeFolder(join(out, folder));
    for (const name of names) {
      const path = join(staging, name);
      const stats = lstatSync(path);
      const secondBefore = 1000 * Math.floor(stats.mtimeMs / 1000 - 1);
      utimesSync(path, stats.atime, new Date(secondBefore + stampOf(name, stats)));
      renameSync(path, join(out, name));
    }
  } finally {
    await rm(staging, { recursive: true, force: true });
  }
}
