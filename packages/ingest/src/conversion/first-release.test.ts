// Sets that version 0.1.0 stored, with their journals tied to new files as that version would have tied them.
import { cpSync, readdirSync, readFileSync, renameSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { folderOf, scratch } from '#support/scratch.js';
import { openShards } from '@millrace/core';
import { asBuffer, sha256 } from '@millrace/core/internal';
import { lastValueFrom } from 'rxjs';
import { expect, test } from 'vitest';
import { fingerprintOf } from '../fingerprint.js';
import { convertGames, convertTable, sampleGames, sampleTable } from '../index.js';
import { simulated } from '../testing/logs.js';

const shortHash = (text) => sha256(text).slice(0, 12);

async function releaseSet(kind, sample, count) {
  const [input, out] = [scratch(), scratch()];
  await lastValueFrom(sample({ out: input, count, tiles: false, threads: 1 }));
  cpSync(new URL(`../../../../test/release/snapshot/format-1/${kind}/shards`, import.meta.url), out, {
    recursive: true,
  });
  const keys = readdirSync(input)
    .sort()
    .map((name) => {
      const { size, mtimeMs } = statSync(join(input, name));
      return fingerprintOf(`train ${size} ${mtimeMs} ${join(input, name)}\0`);
    });
  let manifest = { ...(await openShards(out)).manifest, inputs: { train: [input], val: [], test: [] } };
  const [first] = readdirSync(join(out, '.journal')).sort();
  const [path, [, root, id]] = [join(out, '.journal', first), first.split(/[-.]/)];
  if (kind === 'games') {
    const files = asBuffer(BigUint64Array.from(keys)).toString('base64');
    const text = JSON.stringify({ ...JSON.parse(readFileSync(path)), files });
    const renamed = (name) => name.replaceAll(id, shortHash(root + text));
    writeFileSync(path, text);
    for (const file of [path, ...manifest.files.map((shard) => join(out, shard.path))])
      renameSync(file, renamed(file));
    manifest = JSON.parse(renamed(JSON.stringify(manifest)));
  } else {
    const decisive = [
      { format: 'millrace-shards', version: 1 },
      kind,
      manifest.settings,
      false,
      keys.map((key) => key.toString(36)),
    ];
    renameSync(path, path.replace(root, shortHash(JSON.stringify(decisive))));
  }
  writeFileSync(join(out, 'manifest.json'), JSON.stringify(manifest));
  return { input, out, manifest };
}

test('a set is kept while its inputs and settings are, unless it is to be replaced', async () => {
  for (const change of [{ seed: 1 }, { missing: ['NA', '-'] }, { replace: true }]) {
    const { input, out, manifest } = await releaseSet('table', sampleTable, 100);
    const convert = (options) =>
      lastValueFrom(convertTable({ inputs: [input], out, label: 'species', ...options }));
    expect(await convert()).toMatchObject({
      manifest,
      converted: 0,
      note: expect.stringContaining('--replace'),
    });
    expect((await convert(change)).converted).toBe(1);
  }
});

test('games can be added to a set, whose shards stay, and copies of its games are dropped', async () => {
  const { input, out, manifest } = await releaseSet('games', sampleGames, 40);
  const convert = () => lastValueFrom(convertGames({ inputs: [input], out, threads: 1 }));
  expect((await convert()).manifest).toEqual(manifest);
  cpSync(join(input, readdirSync(input)[0]), join(input, 'copy.json.gz'));
  folderOf({ 'new.json': simulated(900).log }, input);
  const grown = await convert();
  expect(grown).toMatchObject({ reused: 40, converted: 2, manifest: { skipped: { duplicate: 1 } } });
  const checksums = ({ files }) => files.map((file) => [file.sha256, file.content]);
  expect(checksums(grown.manifest).slice(0, -1)).toEqual(checksums(manifest));
  await (await openShards(out)).verify();
  expect((await convert()).manifest).toEqual(grown.manifest);
});
