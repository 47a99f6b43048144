// Works out how much of an earlier conversion still stands, and what is left to do in which order.
import { open } from 'node:fs/promises';
import { join } from 'node:path';
import type { Manifest } from '@millrace/core';
import { sha256OfFile, unlessMissing } from '@millrace/core/internal';
import {
  listParts,
  type PartName,
  type PartRecord,
  partsOf,
  pendingPath,
  readRecord,
  shardPath,
} from './journal.js';
import { KeySet } from '../key-set.js';

export interface EarlierWork<File> {
  /** `undefined` if nothing was done before. */
  readonly pending?: File[];
  /** Units that were begun, with the index to go on from. */
  readonly begun: ReadonlyMap<bigint, number>;
  /** The sizes that the next parts must have to come out as they did before they were damaged. */
  readonly partSizes: number[];
}

async function isIntact(out: string, name: PartName, record: PartRecord): Promise<boolean> {
  for (const shard of record.shards) {
    const path = shardPath(name, shard.split);
    const checksum =
      (await unlessMissing(sha256OfFile(pendingPath(out, path)))) ??
      (await unlessMissing(sha256OfFile(join(out, path))));
    if (checksum !== shard.sha256) return false;
  }
  // A file that could not be read deserves another try once it opens, though its size and date are the same.
  for (const { source, reason } of record.skipped) {
    const opened = reason === 'unreadable' && (await open(source).catch(() => undefined));
    if (opened) return opened.close().then(() => false);
  }
  return true;
}

/** The parts from `root` on, as long as all their input files are still given, unchanged. */
async function* chain(
  out: string,
  root: string,
  given: KeySet,
  earlier?: Manifest,
): AsyncGenerator<[PartName, PartRecord]> {
  const names = await listParts(out);
  // The published set's parts go before those of a conversion that was abandoned.
  const published = partsOf(earlier, names);
  names.sort((a, b) => Number(published.has(b.id)) - Number(published.has(a.id)));
  let finished = 0;
  for (let previous: string | undefined = root; previous;) {
    const candidates = names.filter((name) => name.previous === previous);
    previous = undefined;
    for (const name of candidates) {
      const record = await readRecord(out, name);
      if (
        !record ||
        record.final ||
        ![...record.files, ...(record.partial?.file ?? [])].every((key) => given.has(key))
      )
        continue;
      if (record.provisional && finished + record.files.length < given.size) continue;
      finished += record.files.length;
      yield [name, record];
      previous = name.id;
      break;
    }
  }
}

/** Offers `adopt` each part that stands, in order, until it declines one. */
export async function findEarlierWork<File extends { readonly key: bigint }>(
  { path: out, earlier }: { readonly path: string; readonly earlier?: Manifest },
  root: string,
  sources: Iterable<File> | undefined,
  adopt: (name: PartName, record: PartRecord) => Promise<boolean>,
): Promise<EarlierWork<File>> {
  if (!sources || (await listParts(out)).length === 0) return { begun: new Map(), partSizes: [] };
  const files = [...sources];
  const [given, done] = [new KeySet(), new KeySet()];
  for (const { key } of files) given.add(key);
  const begun = new Map<bigint, number>();
  const partSizes: number[] = [];
  // Damaged parts are redone in their old order, so that a run can go on with the repaired shards.
  const places = new Map<bigint, number>();
  for await (const [name, record] of chain(out, root, given, earlier)) {
    if (partSizes.length === 0 && (await isIntact(out, name, record)) && (await adopt(name, record))) {
      for (const key of record.files) done.add(key);
      if (record.partial) begun.set(record.partial.file[0], record.partial.done);
    } else {
      partSizes.push(record.items);
      for (const key of [...record.files, ...(record.partial?.file ?? [])]) {
        if (!places.has(key)) places.set(key, places.size);
      }
    }
  }
  const placeOf = ({ key }: File): number => (begun.has(key) ? -1 : (places.get(key) ?? places.size));
  const pending = files.filter(({ key }) => !done.has(key));
  if (begun.size + places.size > 0) pending.sort((a, b) => placeOf(a) - placeOf(b));
  return { pending, begun, partSizes: partSizes.filter((size) => size > 0) };
}
