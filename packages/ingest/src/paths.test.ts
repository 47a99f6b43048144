import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { scratch } from '#support/scratch.js';
import { openShards } from '@millrace/core';
import { lastValueFrom } from 'rxjs';
import { expect, test } from 'vitest';
import * as ingest from './index.js';

test.each([
  ['Games', 'Games', 5],
  ['Tokens', 'Stories', 5],
  ['Graph', 'Graph', 600],
  ['Pairs', 'Pairs', 20],
  ['Table', 'Table', 30],
  ['Images', 'Images', 8],
])(
  '%s convert from a pattern under an odd name, and leave their folder alone',
  async (kind, sample, count) => {
    const [raw, out] = ['raw [1] (é) {a,b} 牌譜', "out #2 %20 данные's"].map((name) => join(scratch(), name));
    await lastValueFrom(ingest[`sample${sample}`]({ out: raw, count, threads: 1 }));
    const before = readdirSync(raw, { recursive: true });
    const options = {
      inputs: [join(raw, '*')],
      out,
      threads: 1,
      ...(kind === 'Table' && { label: 'species' }),
    };
    const { manifest } = await lastValueFrom(ingest[`convert${kind}`](options));
    const [group] = (await openShards(out)).split('val').rowGroups;
    expect([(await group.read()).numRows > 0, manifest.skipped]).toEqual([true, {}]);
    expect(readdirSync(raw, { recursive: true })).toEqual(before);
  },
);
