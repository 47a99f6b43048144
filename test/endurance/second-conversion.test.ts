import { cpSync, readdirSync } from 'node:fs';
import { openShards } from '@millrace/core';
import { expect, test } from 'vitest';
import { json, run } from '../support/command.js';
import { scratch } from '../support/scratch.js';
import { killedAt } from '../support/survives-kills.js';

async function manifestIn(out) {
  const shards = await openShards(out);
  await shards.verify();
  return shards.manifest;
}
const filesIn = (out) => readdirSync(out, { recursive: true }).sort();

test.each(['games', 'tokens'])(
  'a second conversion of %s that is killed leaves a whole set, and can be finished',
  async (kind) => {
    const [raw, first, second] = [scratch(), scratch(), scratch()];
    await json(['sample', kind, '--count', 60, '--out', raw]);
    const convert = (out, seed) => ['convert', kind, raw, '--out', out, '--seed', seed, '--threads', 1];
    await json(convert(first, 0));
    await json(convert(second, 1));
    const [earlier, later] = [await manifestIn(first), await manifestIn(second)];
    const found = [];
    // While a shard is written, while the shards take their places, and while the old ones go.
    for (const moment of [1, 6, 8]) {
      const out = scratch();
      cpSync(first, out, { recursive: true });
      expect((await run(convert(out, 1), killedAt(`save:${moment}`))).signal).toBe('SIGKILL');
      found.push(await manifestIn(out));
      await json(convert(out, 1));
      expect([await manifestIn(out), filesIn(out)]).toEqual([later, filesIn(second)]);
    }
    expect(found).toEqual([earlier, earlier, later]);
  },
);
