// Damaged archives, for each type of archive and both ways of reading one.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { scratch, scratchFile } from '#support/scratch.js';
import { randomFor } from '@millrace/core';
import { Zip, ZipDeflate, zipSync } from 'fflate';
import { lastValueFrom, toArray } from 'rxjs';
import sharp from 'sharp';
import { describe, expect, test } from 'vitest';
import {
  convertGames,
  convertGraph,
  convertImages,
  convertPairs,
  convertTable,
  convertTokens,
  readGames,
} from '../index.js';
import { tarOf } from '../testing/archives.js';
import { simulated } from '../testing/logs.js';
import { npz } from '../testing/pairs.js';
import { loadItem } from './item.js';
import { chunksOf } from './items.js';
import { listFiles } from './list-files.js';
import { streamsOf } from './streams.js';

const random = randomFor('archives');
const noise = (length) => Buffer.from(Array.from({ length }, () => random.below(256)));
const filesOf = (count, file) => Object.fromEntries(Array.from({ length: count }, (_, i) => file(i)));
const FILES = filesOf(60, (i) => [`${i}.bin`, Buffer.concat([Buffer.of(i), noise(5000)])]);

/** With each member's sizes after its bytes. */
function streamedZip(files) {
  const chunks = [];
  const zip = new Zip((_, chunk) => chunks.push(chunk));
  for (const [name, content] of Object.entries(files)) {
    const member = new ZipDeflate(name);
    zip.add(member);
    member.push(content, true);
  }
  zip.end();
  return Buffer.concat(chunks);
}
const firstHalf = (bytes) => bytes.subarray(0, bytes.length >> 1);
const zeroed = (bytes, at, length) => Buffer.from(bytes).fill(0, at, at + length);

const READERS = {
  async items(files) {
    const contents = [];
    for await (const chunk of chunksOf(files))
      for (const { item } of chunk) if (!('reason' in item)) contents.push(Buffer.from(loadItem(item)));
    return contents;
  },
  async streams(files) {
    const contents = [];
    for await (const { bytes } of streamsOf(files)) contents.push(await buffer(bytes));
    return contents;
  },
};

const tar = await tarOf(FILES);
const [tgz, zip] = [gzipSync(tar), Buffer.from(zipSync(FILES))];

describe.each(Object.keys(READERS))('as %s', (way) => {
  const read = async (name, bytes, options) =>
    READERS[way](await listFiles([scratchFile(name, bytes)], options));
  const areFirst = (contents, count) =>
    Buffer.concat(contents).equals(Buffer.concat(Object.values(FILES).slice(0, count)));

  test.each([
    ['bytes after its end', Buffer.concat([tgz, Buffer.from('junk after the archive')])],
    ['several gzip members', Buffer.concat([gzipSync(tar.subarray(0, 7000)), gzipSync(tar.subarray(7000))])],
  ])('a tar.gz with %s is whole', async (_, bytes) =>
    expect(areFirst(await read('a.tgz', bytes), 60)).toBe(true),
  );

  test.each([
    ['cut.tar', firstHalf(tar), 30, 'breaks off after 30 files'],
    ['header.tar', Buffer.from(tar).fill(65, 5632 * 20, 5632 * 20 + 64), 20, 'read for 20 files'],
    ['cut.tar.gz', firstHalf(tgz), 29, 'breaks off after 29 files'],
    ['checksum.tar.gz', zeroed(tgz, tgz.length - 8, 4), 60, 'checksum is wrong.* 60 files'],
    ['trailer.tar.gz', tgz.subarray(0, -3), 60, 'breaks off after 60 files'],
    ['empty.tar.gz', '', 0, 'breaks off after 0 files'],
    ['cut.zip', firstHalf(zip), 30, 'breaks off after 30 files'],
    ['streamed.zip', firstHalf(streamedZip(FILES)), 30, 'breaks off after 30 files'],
  ])(
    '%s is refused with how far it was read, unless that part is accepted',
    async (name, bytes, whole, how) => {
      await expect(read(name, bytes)).rejects.toThrow(
        new RegExp(`${name}.* is damaged: .*${how}.*--accept-damaged`),
      );
      expect(areFirst(await read(name, bytes, { acceptDamaged: true }), whole)).toBe(true);
    },
  );

  const sound = { '0.bin': FILES['0.bin'], '1.bin': FILES['1.bin'] };
  const after = (name, content) => ({ [name]: content, ...sound });
  /** Sets a field of the first member's record in the central directory. */
  function zipWith(offset, value) {
    const bytes = Buffer.from(zipSync(after('x.bin', Buffer.from('0.bin')), { level: 0 }));
    bytes.writeUInt16LE(value, bytes.indexOf('PK\x01\x02') + offset);
    return bytes;
  }

  test.each([
    ['a.zip', 'it is encrypted', () => zipWith(8, 1)],
    ['a.zip', 'it is packed by a method other than deflate', () => zipWith(10, 12)],
    ['a.zip', 'it is a link', () => zipWith(40, 0o120777)],
    ['a.zip', 'it is an archive inside another', () => zipSync(after('x.tar.gz', tgz))],
    ['a.tar', 'it is an archive inside another', () => tarOf(after('x.7z', '7z'))],
    ['a.tar', 'it is a link to /data', () => tarOf(after('x', { type: 'symlink', linkname: '/data' }))],
    ['a.tar', 'it is a link to ../x', () => tarOf(after('x', { type: 'symlink', linkname: '../x' }))],
  ])('a member of %s is left out only on request when %s', async (name, cause, pack) => {
    await expect(read(name, await pack())).rejects.toThrow(
      new RegExp(`${name}/x.* cannot be read: ${cause}. .*--accept-damaged`),
    );
    expect(areFirst(await read(name, await pack(), { acceptDamaged: true }), 2)).toBe(true);
  });
});

test('a link to another member is listed, or refused where its content is needed', async () => {
  const convertWith = async (convert, files, options) =>
    (
      await lastValueFrom(
        convert({
          inputs: [scratchFile('a.tar', await tarOf(files))],
          out: scratch(),
          threads: 1,
          ...options,
        }),
      )
    ).manifest.skipped;
  const logs = { 'a/0.json': simulated(0).log, latest: { type: 'symlink', linkname: 'a' } };
  expect(await convertWith(convertGames, logs, { eastOnly: true })).toEqual({ ignored: 1 });
  const texts = { 'a.txt': 'mill race '.repeat(9), 'b.txt': { type: 'link', linkname: 'a.txt' } };
  await expect(convertWith(convertTokens, texts)).rejects.toThrow(
    'b.txt cannot be read: it is a link to a.txt',
  );
  expect(await convertWith(convertTokens, texts, { acceptDamaged: true })).toEqual({ ignored: 1 });
});

const lines = (i, line) =>
  Buffer.from(Array.from({ length: 40 }, (_, row) => `${line(40 * i + row)}\n`).join(''));
const pictures = await Promise.all(
  Array.from({ length: 20 }, () =>
    sharp(noise(64), { raw: { width: 8, height: 8, channels: 1 } })
      .png()
      .toBuffer(),
  ),
);

describe.each([
  ['games', convertGames, 1, (i) => [`${i}.json`, Buffer.from(simulated(i).log)]],
  ['tokens', convertTokens, 240, (i) => [`${i}.txt`, lines(i, (n) => 10_000 + n)]],
  [
    'a graph',
    convertGraph,
    40,
    (i) => [
      `${i}.csv`,
      Buffer.concat([Buffer.from('source,target\n'), lines(i, (n) => `a${n % 37},a${37 + (n % 41)}`)]),
    ],
  ],
  [
    'a table',
    convertTable,
    40,
    (i) => [
      `${i}.csv`,
      Buffer.concat([Buffer.from('x,y\n'), lines(i, (n) => `${Math.sin(n)},${'ab'[n % 2]}`)]),
    ],
  ],
  ['images', convertImages, 1, (i) => [`${'ab'[i % 2]}/${i}.png`, pictures[i]]],
  [
    'pairs',
    convertPairs,
    2,
    (i) => [
      `${i}.npz`,
      Buffer.from(
        npz({
          source: [
            [i, 1],
            [i, 2],
          ],
          target: [[i], [i + 0.5]],
        }),
      ),
    ],
  ],
])('converting %s', (_, convert, rowsInFile, file) => {
  const files = filesOf(20, file);
  const stored = Buffer.from(zipSync(files, { level: 0 }));

  test.each([
    [
      'a.tar',
      async () => (await tarOf({ ...files, [Object.keys(files)[19]]: noise(2000) })).subarray(0, -2000),
    ],
    ['a.zip', () => zeroed(stored, stored.indexOf(Object.values(files)[7]) + 60, 4)],
  ])('takes the sound part of %s only when told to, also into a used folder', async (name, pack) => {
    const request = {
      inputs: [scratchFile(name, await pack())],
      out: scratch(),
      label: convert === convertTable ? 'y' : undefined,
      eastOnly: true,
      threads: 1,
    };
    const { manifest } = await lastValueFrom(convert({ ...request, acceptDamaged: true, strict: true }));
    const { train, val, test: held } = manifest.rows;
    expect([train + val + held, manifest.skipped]).toEqual([19 * rowsInFile, { damaged: 1 }]);
    expect(readFileSync(join(request.out, 'skipped.jsonl'), 'utf8')).toContain(name);
    await expect(lastValueFrom(convert(request))).rejects.toThrow(
      new RegExp(`${name}.* is damaged.*--accept-damaged`),
    );
  });
});

test("a pipeline cannot filter an archive's damage away unseen", async () => {
  const stored = Buffer.from(zipSync({ 'a.json': Buffer.from(simulated(0).log) }, { level: 0 }));
  const read = (options) =>
    lastValueFrom(readGames([scratchFile('a.zip', zeroed(stored, 99, 4))], options).pipe(toArray()));
  await expect(read()).rejects.toThrow('a.zip/a.json is damaged');
  expect(await read({ acceptDamaged: true })).toMatchObject([{ reason: 'damaged' }]);
});

test('a named archive of another type is refused, though the other inputs are sound', async () => {
  const inputs = [scratchFile('a.json', simulated(0).log), scratchFile('2024.tar.xz', '\xfd7zXZ')];
  await expect(lastValueFrom(convertGames({ inputs, out: scratch() }))).rejects.toThrow(
    '2024.tar.xz is an archive of a type',
  );
});
