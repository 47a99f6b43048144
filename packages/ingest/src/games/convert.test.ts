import {
  cpSync,
  existsSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { basename, join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { folderOf, scratch } from '#support/scratch.js';
import { openShards, toPull } from '@millrace/core';
import { zipSync } from 'fflate';
import { filter, lastValueFrom } from 'rxjs';
import { beforeAll, describe, expect, test } from 'vitest';
import { tarOf } from '../testing/archives.js';
import { asTenhouJson, asTenhouXml, simulated } from '../testing/logs.js';
import { convertGames, readGames, writeGames } from './convert.js';

const convert = (options) => lastValueFrom(convertGames({ out: scratch(), ...options }));
const nameOf = (index) => `${String(index).padStart(5, '0')}.json`;
const logs = (from, to) =>
  Object.fromEntries(
    Array.from({ length: to - from }, (_, i) => [nameOf(from + i), Buffer.from(simulated(from + i).log)]),
  );

async function rowsOf(out, split = 'all') {
  const rows = [];
  for (const group of (await openShards(out)).split(split).rowGroups) {
    rows.push(...JSON.parse(JSON.stringify((await group.read()).toArray())));
  }
  return rows;
}
const namesIn = async (out, split) => (await rowsOf(out, split)).map(({ source }) => basename(source));
const checksumsOf = ({ manifest }) => manifest.files.map(({ sha256 }) => sha256);
const shardsOn = (out) =>
  ['train', 'val'].flatMap((split) => readdirSync(join(out, split)).map((name) => `${split}/${name}`)).sort();
const skippedIn = (out) =>
  readFileSync(join(out, 'skipped.jsonl'), 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));

test('shards hold each game in raw points, and bad files are counted and listed', async () => {
  const [input, out] = [
    folderOf({ ...logs(0, 9), 'a/notes.txt': 'hello', 'b/空 [1].json': '', '.DS_Store': 'x' }),
    scratch(),
  ];
  symlinkSync(join(input, 'gone'), join(input, 'c.json'));
  symlinkSync(input, join(input, 'loop'));
  const { manifest } = await convert({ inputs: [input], out });
  expect(manifest.skipped).toEqual({ unrelated: 1, empty: 1, unreadable: 1 });
  expect(skippedIn(out)[1]).toEqual({
    source: join(input, 'b/空 [1].json'),
    reason: 'empty',
    detail: 'the file is empty',
  });
  const rows = await rowsOf(out);
  expect(rows).toHaveLength(9);
  for (const { source, rounds, final_scores } of rows) {
    const { game } = simulated(parseInt(basename(source)));
    expect([rounds, final_scores]).toEqual([game.rounds.map(({ row }) => row), game.finalScores]);
  }
});

test('folders, patterns and archives give the same games', async () => {
  const files = Object.fromEntries(
    Object.entries(logs(0, 12)).map(([name, log], i) => [`year/${name}`, i % 2 ? gzipSync(log) : log]),
  );
  const cluttered = { ...files, '__MACOSX/year/._a': Buffer.from('x') };
  const packed = await tarOf(cluttered);
  const root = folderOf({
    ...files,
    'a.zip': zipSync(cluttered),
    'b.ZIP': zipSync(files, { level: 0 }),
    'c.tar': packed,
    'd.tgz': gzipSync(packed),
  });
  for (const input of ['year', '**/0*.json', 'y*', 'a.zip', 'b.ZIP', 'c.tar', 'd.tgz', 'd.tgz/year/']) {
    const out = scratch();
    const { manifest } = await convert({ inputs: [join(root, input)], out, valShare: 0, threads: 1 });
    expect([await namesIn(out), manifest.skipped], input).toEqual([Object.keys(logs(0, 12)), {}]);
  }
});

test('patterns work under a name with brackets, inside the output, and past clutter', async () => {
  const out = folderOf({ 'Thumbs.db': 'x', ...logs(0, 3) }, join(scratch(), 'a (1) [b]'));
  const options = { inputs: [join(out, '*')], out, strict: true };
  expect((await convert(options)).converted).toBe(3);
  expect(await convert(options)).toMatchObject({ converted: 0, reused: 3 });
});

test('a file that cannot be opened is counted, and tried again only once it can be', async () => {
  const [input, target] = [folderOf(logs(0, 2)), join(scratch(), 'late.json')];
  symlinkSync(target, join(input, 'link.json'));
  for (const byte of [0x82, 0x83])
    writeFileSync(Buffer.concat([Buffer.from(`${input}/`), Buffer.of(byte)]), simulated(byte).log);
  const options = { inputs: [input], out: scratch() };
  expect((await convert(options)).manifest.skipped).toEqual({ unreadable: 3 });
  expect(skippedIn(options.out)[2].detail).toContain('name is not UTF-8');
  expect((await convert(options)).converted).toBe(0);
  writeFileSync(target, simulated(2).log);
  expect((await convert(options)).manifest.skipped).toEqual({ unreadable: 2 });
});

test.each([
  ['{"mine":1}', 'not written by Millrace'],
  ['{"format":"millrace-shards","version":2}', 'needs a newer Millrace'],
])('the manifest %s is not replaced, even beside our journal', async (manifest, message) => {
  const options = { inputs: [folderOf(logs(0, 2))], out: scratch() };
  await convert(options);
  folderOf({ 'manifest.json': manifest }, options.out);
  await expect(convert(options)).rejects.toThrow(message);
});

test('the same games from another folder are the same data to a run', async () => {
  const identityOf = async (files) => {
    const out = scratch();
    await convert({ inputs: [folderOf(files)], out });
    return (await openShards(out)).split('all').checksums;
  };
  const first = await identityOf(logs(0, 5));
  expect(await identityOf(logs(0, 5))).toEqual(first);
  expect(await identityOf(logs(0, 6))).not.toEqual(first);
});

test('a damaged archive that is accepted gives what it can, and is reported', async () => {
  const files = logs(0, 40);
  const [packed, zip] = [gzipSync(await tarOf(files)), Buffer.from(zipSync(logs(50, 53), { level: 0 }))];
  const root = folderOf({
    'a.tar.gz': packed.subarray(0, packed.length / 2),
    'b.zip': zip.subarray(0, -30),
    'c.zip': Buffer.from(zip.toString('latin1').replace('simulated 1', 'simulated 9'), 'latin1'),
    'd.zip': zipSync({ bomb: new Uint8Array(2 ** 25 + 1), 'inner.zip': zip }),
    'e.tar': 'not a tar'.repeat(99),
    'f.tar': (await tarOf(logs(60, 62))).subarray(0, -1024),
    'g.tar': Buffer.concat([await tarOf(logs(62, 64)), Buffer.alloc(2 ** 21)]),
  });
  const out = scratch();
  const { manifest } = await convert({ inputs: [root], out, acceptDamaged: true });
  expect(skippedIn(out).map(({ source, reason }) => `${source.slice(root.length + 1)} ${reason}`)).toEqual([
    'a.tar.gz damaged',
    'b.zip damaged',
    'c.zip/00050.json damaged',
    'c.zip/00051.json duplicate',
    'c.zip/00052.json duplicate',
    'd.zip/bomb too-large',
    'd.zip/inner.zip damaged',
    'e.tar damaged',
    'f.tar damaged',
    'g.tar damaged',
  ]);
  expect(manifest.rows.train + manifest.rows.val).toBeGreaterThan(12);
});

test('a log given twice counts once, and stays held out', async () => {
  const train = folderOf({ ...logs(0, 6), 'copy.gz': gzipSync(simulated(0).log.replaceAll('\n', '\r\n')) });
  const out = scratch();
  const { manifest } = await convert({
    inputs: [train, join(train, '*.json')],
    val: [folderOf(logs(4, 8))],
    test: [folderOf(logs(7, 9))],
    out,
    strict: true,
  });
  expect([manifest.rows, manifest.skipped]).toEqual([{ train: 4, val: 3, test: 2 }, { duplicate: 4 }]);
  expect(await namesIn(out, 'val')).toEqual([4, 5, 6].map(nameOf));
});

test('input that cannot be used is refused with its cause', async () => {
  const [good, bad] = [folderOf(logs(0, 3)), folderOf({ 'a.json': simulated(9).log.slice(0, 900) })];
  await expect(convert({ inputs: [bad] })).rejects.toThrow(/No usable games.*1 truncated.*a\.json/);
  await expect(convert({ inputs: [good], val: [bad] })).rejects.toThrow('no validation data');
  await expect(convert({ inputs: [good], val: [good] })).rejects.toThrow(/no training data.*3 duplicate/);
  await expect(convert({ inputs: [good, bad], strict: true })).rejects.toThrow(
    /a\.json cannot be used \(truncated\)/,
  );
  await expect(convert({ inputs: [good, join(good, '*.xml')] })).rejects.toThrow('matches no files');
  await expect(convert({ inputs: [join(good, 'nowhere')] })).rejects.toThrow('no such file');
  await expect(convert({ inputs: [scratch()] })).rejects.toThrow('holds no files');
  await expect(convert({ inputs: [good], out: folderOf({ 'manifest.json': '{}' }) })).rejects.toThrow(
    'not written by Millrace',
  );
});

test("a user's stage can sit between reading and writing", async () => {
  const out = scratch();
  const isLong = (game) => game.rounds.length > 10;
  await lastValueFrom(
    readGames([folderOf(logs(0, 30))]).pipe(filter(isLong), writeGames({ out, valShare: 0 })),
  );
  expect(await namesIn(out)).toEqual(
    [...Array(30).keys()].filter((index) => isLong(simulated(index).game)).map(nameOf),
  );
});

describe('with several parts', () => {
  let input, whole, wholeOut;
  beforeAll(async () => {
    input = folderOf({ 'm.tar': await tarOf(logs(300, 5000)) }, folderOf(logs(0, 300)));
    wholeOut = scratch();
    whole = await convert({ inputs: [input], out: wholeOut, threads: 1 });
  });
  const copyOfWhole = () => {
    const out = scratch();
    cpSync(wholeOut, out, { recursive: true });
    return out;
  };

  test('the number of workers changes no byte, and the seed changes the split', async () => {
    expect(whole.manifest.files).toHaveLength(6);
    expect(whole.manifest.rows.val / 5000).toBeCloseTo(0.1, 1);
    expect((await convert({ inputs: [input], threads: 3 })).manifest).toEqual(whole.manifest);
    expect(checksumsOf(await convert({ inputs: [input], seed: 1 }))[0]).not.toBe(checksumsOf(whole)[0]);
  });

  test('a conversion that stopped inside an archive looks unfinished, and goes on from there', async () => {
    const out = scratch();
    for await (const { items } of toPull(convertGames({ inputs: [input], out }))) if (items > 2500) break;
    await expect(openShards(out)).rejects.toThrow('has not finished');
    await expect.poll(() => readdirSync(join(out, '.lock'))).toEqual([]);
    expect(await convert({ inputs: [input], out })).toMatchObject({
      reused: 2048,
      converted: 2952,
      manifest: whole.manifest,
    });
  });

  test('added files are the only ones read, and a damaged shard is rebuilt as it was', async () => {
    const out = copyOfWhole();
    const inputs = [folderOf(logs(4990, 5020)), input];
    const grown = await convert({ inputs, out });
    expect(grown).toMatchObject({ reused: 5000, converted: 30, manifest: { skipped: { duplicate: 10 } } });
    expect(checksumsOf(grown).slice(0, 6)).toEqual(checksumsOf(whole));
    expect(await convert({ inputs, out })).toMatchObject({ converted: 0, manifest: grown.manifest });

    const shard = join(out, grown.manifest.files[2].path);
    writeFileSync(shard, readFileSync(shard).fill(0, 100, 110));
    await expect(rowsOf(out)).rejects.toThrow(`${shard} is damaged`);
    const repaired = await convert({ inputs, out });
    expect([repaired.reused, checksumsOf(repaired)]).toEqual([2048, checksumsOf(grown)]);
  });

  test('other inputs replace the set, and only our own files go', async () => {
    const out = folderOf(
      { 'train/part-00009-0123456789ab.parquet': 'mine', 'notes.txt': 'mine' },
      copyOfWhole(),
    );
    const { manifest } = await convert({ inputs: [folderOf(logs(0, 5))], out, replace: true });
    expect(shardsOn(out)).toEqual(
      [...manifest.files.map(({ path }) => path), 'train/part-00009-0123456789ab.parquet'].sort(),
    );
    expect(existsSync(join(out, 'notes.txt'))).toBe(true);
  });

  test('a failed conversion leaves the earlier set as it was', async () => {
    const out = copyOfWhole();
    await expect(
      convert({ inputs: [folderOf(logs(0, 5))], val: [folderOf({ bad: 'x' })], out, replace: true }),
    ).rejects.toThrow('no validation data');
    expect((await openShards(out)).manifest).toEqual(whole.manifest);
    expect([shardsOn(out), statSync(join(out, 'skipped.jsonl')).size]).toEqual([shardsOn(wholeOut), 0]);
    expect((await convert({ inputs: [input], out })).converted).toBe(0);
  });
});

test('a changed or removed file is noticed, and an output inside the input is not read', async () => {
  const input = folderOf(logs(0, 4));
  const options = { inputs: [input], out: join(input, 'shards'), valShare: 0 };
  await convert(options);
  rmSync(join(input, nameOf(0)));
  writeFileSync(join(input, nameOf(1)), simulated(77).log);
  expect((await convert(options)).manifest.skipped).toEqual({});
  expect((await rowsOf(options.out)).map((row) => row.final_scores)).toEqual(
    [77, 2, 3].map((index) => simulated(index).game.finalScores),
  );
});

test('a game counts once across formats, also in a later conversion, but may recur within one', async () => {
  const [{ game, log }, out] = [simulated(1), scratch()];
  const input = folderOf({
    'a.json': log,
    'b.json': log.replace('simulated 2', 'other'),
    'c.xml': asTenhouXml(game),
    ...logs(10, 50),
  });
  expect((await convert({ inputs: [input], out })).manifest.skipped).toEqual({ duplicate: 1 });
  folderOf({ 'd.json': JSON.stringify(asTenhouJson(game)), 'e.xml': asTenhouXml(simulated(2).game) }, input);
  const { manifest, reused } = await convert({ inputs: [input], out });
  expect([reused, manifest.rows.train + manifest.rows.val, manifest.skipped]).toEqual([
    43,
    43,
    { duplicate: 2 },
  ]);
  expect(readFileSync(join(out, 'skipped.jsonl'), 'utf8')).toContain('in another format');
});
