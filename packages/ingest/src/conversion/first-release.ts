// Version 0.1.0 split its rows by other rules, so converting one of its sets again would move rows between splits, and
// no run on that set could resume. The set is kept for as long as its inputs and settings stay the same.
import { statSync } from 'node:fs';
import type { Manifest } from '@millrace/core';
import { SHARD_FORMAT } from '@millrace/core/internal';
import { fingerprintOf } from '../fingerprint.js';
import type { FoundFile } from '../inputs/list-files.js';
import { listParts, partsOf, readRecord, shortHash } from './journal.js';
import type { OutputFolder } from './output-folder.js';
import type { Reading } from './reader.js';
import type { ReaderOptions } from './request.js';
import { HELD_OUT_FIRST } from './sources.js';

export const KEPT_FROM_RELEASE =
  "Millrace 0.1.0 made this set from the same inputs, and it is kept so that its runs can resume. --replace converts it by today's rules.";

function keyOf({ path, absolute, within = '' }: FoundFile, split: string): bigint {
  const { size = 0, mtimeMs = 0 } = statSync(path, { throwIfNoEntry: false }) ?? {};
  return fingerprintOf(`${split} ${size} ${mtimeMs} ${absolute}\0${within}`);
}

export async function isUnchangedReleaseSet(
  folder: OutputFolder,
  settings: Manifest['settings'],
  { given, listed }: Pick<Reading<unknown, unknown>, 'given' | 'listed'>,
  { strict = false, encoding }: ReaderOptions,
): Promise<boolean> {
  const { earlier, path: out, intent } = folder;
  if (!earlier || !given || intent.replace || encoding || (await folder.provenance())) return false;
  // A setting that it did not know must be unset. It took a share as given whether or not the user named it.
  const isSame = ([name, value]: [string, unknown]): boolean =>
    name in earlier.settings
      ? JSON.stringify(value) === JSON.stringify(earlier.settings[name])
      : !value || name === 'share_given';
  if (!Object.entries(settings).every(isSame)) return false;
  const keys =
    listed?.map((file) => keyOf(file, file.split)) ??
    HELD_OUT_FIRST.flatMap((split) => given.files[split].map((file) => keyOf(file, split)));
  const parts = await listParts(out);
  const ids = partsOf(earlier, parts);
  // The root of a set of games does not cover the files, which its records list.
  const files = listed ? [strict, keys.map((key) => key.toString(36))] : [];
  if (!ids.has(shortHash(JSON.stringify([SHARD_FORMAT, earlier.kind, earlier.settings, ...files]))))
    return false;
  if (!listed) {
    const left = new Set(keys);
    for (const name of parts.filter(({ id }) => ids.has(id)))
      for (const key of (await readRecord(out, name))?.files ?? []) if (!left.delete(key)) return false;
    if (left.size > 0) return false;
  }
  return folder.isWhole();
}
