// Version 0.1.0 split its rows by other rules, so converting one of its sets again would move rows between splits, and
// no run on that set could resume. The set is kept while its inputs and settings stay the same, and games can be added.
import { statSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { type Manifest, openShards } from '@millrace/core';
import { fixedRows, gameViews, roundWidth, SHARD_FORMAT } from '@millrace/core/internal';
import { fingerprintOf, keyOf } from '../fingerprint.js';
import {
  listParts,
  type PartName,
  type PartRecord,
  partsOf,
  readRecord,
  shardPath,
  shortHash,
  writeRecord,
} from './journal.js';
import type { OutputFolder } from './output-folder.js';
import type { Reading } from './reader.js';
import type { ReaderOptions } from './request.js';
import { NO_FORMAT, SeenRows } from './seen-rows.js';
import { type SourceFile, Sources } from './sources.js';

export const KEPT_FROM_RELEASE =
  "Millrace 0.1.0 made this set, and its rows keep their splits so that its runs can resume. --replace converts it by today's rules.";

/** A set of that version, with its files all among the inputs and unchanged. */
export interface ReleaseSet {
  readonly hasAdditions: boolean;
  /** Records its games as parts of today's journal, from which a conversion goes on. */
  carryOver?(root: string): Promise<void>;
}

function releaseKeyOf({ path, absolute, within = '', split }: SourceFile): bigint {
  const { size = 0, mtimeMs = 0 } = statSync(path, { throwIfNoEntry: false }) ?? {};
  return fingerprintOf(`${split} ${size} ${mtimeMs} ${absolute}\0${within}`);
}

/** `keys` gives today's key for that version's. */
async function carryOver(
  folder: OutputFolder,
  records: readonly [PartName, PartRecord][],
  keys: ReadonlyMap<bigint, bigint>,
  root: string,
): Promise<void> {
  const shards = await openShards(folder.path);
  const groups = { train: 0, val: 0, test: 0 };
  const [seen, parts] = [new SeenRows(), [] as PartName[]];
  const today = (files: BigUint64Array): BigUint64Array<ArrayBuffer> =>
    files.map((key) => keys.get(key) ?? key);
  for (const [old, record] of records) {
    const fingerprints: bigint[] = [];
    for (const { split, row_groups } of record.shards) {
      for (const group of shards
        .split(split)
        .rowGroups.slice(groups[split], (groups[split] += row_groups.length))) {
        const batch = await group.read();
        const [gameAt, scoresAt] = [gameViews(batch), fixedRows<Int32Array>(batch, 'final_scores')];
        const ranksAt = fixedRows<Int8Array>(batch, 'rank_by_player');
        for (let row = 0; row < group.rows; row++) {
          const { players, rounds, start, end } = gameAt(row);
          const boards = (rounds as Int32Array).subarray(
            start * roundWidth(players),
            end * roundWidth(players),
          );
          const content = keyOf(Int32Array.of(...boards, ...scoresAt(row), ...ranksAt(row)));
          if (!seen.splitOf(content))
            seen.add(content, { fingerprint: 0n, format: NO_FORMAT }, split, fingerprints);
        }
      }
    }
    const name = await writeRecord(folder.path, root, parts, {
      ...record,
      files: today(record.files),
      partial: record.partial && { ...record.partial, file: today(record.partial.file) },
      fingerprints: BigUint64Array.from(fingerprints),
    });
    parts.push(name);
    for (const { split } of record.shards)
      await folder.writeShard(
        shardPath(name, split),
        await readFile(join(folder.path, shardPath(old, split))),
      );
  }
}

export async function findReleaseSet(
  folder: OutputFolder,
  settings: Manifest['settings'],
  { given, listed }: Pick<Reading<unknown, unknown>, 'given' | 'listed'>,
  { strict = false, encoding }: ReaderOptions,
): Promise<ReleaseSet | undefined> {
  const { earlier, path: out, intent } = folder;
  if (!earlier || !given || intent.replace || encoding || (await folder.provenance())) return undefined;
  // A setting that it did not know must be unset. It did not record whether the user had named the share,
  // nor the files beside a tokenizer.
  const isSame = ([name, value]: [string, unknown]): boolean =>
    name in earlier.settings
      ? JSON.stringify(value) === JSON.stringify(earlier.settings[name])
      : !value || ['share_given', 'companions'].includes(name);
  const parts = await listParts(out);
  const ids = partsOf(earlier, parts);
  // The root of a set of games does not cover the files, which its records list.
  const files = listed ? [strict, listed.map((file) => releaseKeyOf(file).toString(36))] : [];
  const root = shortHash(JSON.stringify([SHARD_FORMAT, earlier.kind, earlier.settings, ...files]));
  if (!Object.entries(settings).every(isSame) || !ids.has(root) || !(await folder.isWhole()))
    return undefined;
  if (listed) return { hasAdditions: false };

  const keys = new Map(Array.from(new Sources(given.files, {}), (file) => [releaseKeyOf(file), file.key]));
  const records: [PartName, PartRecord][] = [];
  for (const name of parts.filter(({ id }) => ids.has(id))) {
    const record = await readRecord(out, name);
    if (!record?.files.every((key) => keys.has(key))) return undefined;
    records.push([name, record]);
  }
  const hasAdditions = keys.size > records.reduce((count, [, { files }]) => count + files.length, 0);
  return { hasAdditions, carryOver: (to) => carryOver(folder, records, keys, to) };
}
