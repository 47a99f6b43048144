import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratch } from '#support/scratch.js';
import { openShards } from '@millrace/core';
import { lastValueFrom } from 'rxjs';

/** Converts, and reads back every split's rows, the skip list and the manifest's `about`. */
export async function converted(convert, options) {
  const out = options.out ?? scratch();
  const { manifest, reused } = await lastValueFrom(convert({ ...options, out }));
  const [shards, rows] = [await openShards(out), { train: [], val: [], test: [] }];
  const plain = (value) => (typeof value === 'string' ? value : [...value]);
  for (const split of Object.keys(rows)) {
    for (const group of shards.split(split).rowGroups) {
      for (const row of await group.read())
        rows[split].push(
          Object.fromEntries(Object.entries(row.toJSON()).map(([key, value]) => [key, plain(value)])),
        );
    }
  }
  const lines = readFileSync(join(out, 'skipped.jsonl'), 'utf8').split('\n').filter(Boolean);
  return { ...rows, ...manifest.about, reused, skipped: lines.map((line) => JSON.parse(line)) };
}
