// Where a run's data is now. A path is believed only if the shards there are the run's, unless no path has those.
import { existsSync } from 'node:fs';
import { dirname, join, resolve, sep } from 'node:path';
import { UserError } from '@millrace/core';
import { MANIFEST_FILE, readManifest, unlessThrown } from '@millrace/core/internal';
import { notesOf, type Recorded } from './earlier-run.js';

/** The `content` hashes of the training shards, without the window length that Llama adds to them. */
export const trainingChecksums = ({ record }: Recorded): string[] =>
  record.data.train.checksums.map((checksum) => checksum.split('/')[0]);

async function holds(folder: string, checksums: readonly string[]): Promise<boolean> {
  const manifest = await unlessThrown(UserError, readManifest(folder));
  const present = new Set(manifest?.files.map(({ content }) => content));
  return checksums.every((checksum) => present.has(checksum));
}

/** Each tail of `path` below each folder above the run: where it would be if a folder that holds both had moved. */
export function* placesNear(run: string, path: string): Generator<string> {
  const names = path.split(sep).filter(Boolean);
  for (let folder = run; folder !== dirname(folder); folder = dirname(folder))
    for (let i = names.length - 1; i >= 0; i--) yield join(folder, ...names.slice(i));
}

/** `undefined` if the checkpoint does not say. Where the set is gone, the path that it had. */
export async function dataOfRun(checkpoint: Recorded): Promise<string | undefined> {
  const { data, data_from_run } = notesOf(checkpoint);
  if (data === undefined) return undefined;
  const run = resolve(checkpoint.path, '..', '..');
  const isSet = (folder: string): boolean => existsSync(join(folder, MANIFEST_FILE));
  const noted = [...(data_from_run === undefined ? [] : [resolve(run, data_from_run)]), data].filter(isSet);
  const checksums = trainingChecksums(checkpoint);
  for (const folder of noted.length > 0 ? noted : [...placesNear(run, data)].filter(isSet))
    if (await holds(folder, checksums)) return folder;
  return noted.at(0) ?? data;
}

/** For a folder that `dataOfRun` gave. */
export function requireStillThere(folder: string): void {
  if (existsSync(folder)) return;
  throw new UserError(`The run's data was in ${folder}, which is gone. Name its new place with --data.`);
}
