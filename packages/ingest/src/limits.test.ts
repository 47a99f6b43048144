// The limits of docs/limits.md that no reader's own tests cover.
import { appendFileSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { folderOf, scratch, scratchFile } from '#support/scratch.js';
import { openShards } from '@millrace/core';
import { encodeParquet } from '@millrace/core/internal';
import { tableFromArrays } from 'apache-arrow';
import { zipSync } from 'fflate';
import { lastValueFrom } from 'rxjs';
import { expect, test } from 'vitest';
import { readLog } from './games/read-log.js';
import { readIdx } from './images/idx.js';
import { convertGraph, convertTable, readTokenizer } from './index.js';
import { unpacked } from './inputs/content.js';
import { listFiles } from './inputs/list-files.js';
import { openParquet } from './inputs/parquet-file.js';
import { streamsOf } from './inputs/streams.js';
import { linesOf } from './testing/logs.js';
import { readText } from './tokens/text.js';
import { tarOf } from './testing/archives.js';

async function drain(values) {
  for await (const value of values) void value;
}
async function* endless(first, next) {
  for (yield first; ;) yield next;
}
/** Its zeros take no room on disk. */
function sparse(name, bytes, start = '') {
  const path = scratchFile(name, start);
  truncateSync(path, bytes);
  return path;
}
const lines = (count, line) => Array.from({ length: count }, (_, i) => `${line(i)}\n`).join('');
const zeros = gzipSync(Buffer.alloc(2 ** 22));

test('gzip that never stops unpacking', async () => {
  await expect(drain(unpacked('a.gz', endless(zeros, zeros)))).rejects.toThrow('limit of 500 times its size');
});

test('archives that unpack too far, or state too little', async () => {
  async function read(name, bytes) {
    for await (const { bytes: content } of streamsOf(await listFiles([scratchFile(name, bytes)])))
      await drain(content);
  }
  const header = (await tarOf({ 'a.txt': '' })).subarray(0, 512);
  header.write('7', 125);
  header.write((parseInt(header.toString('latin1', 148, 154), 8) + 7).toString(8).padStart(6, '0'), 148);
  await expect(read('a.tgz', Buffer.concat([gzipSync(header), ...Array(99).fill(zeros)]))).rejects.toThrow(
    '500 times',
  );

  const zip = Buffer.from(zipSync({ 'a.txt': new Uint8Array(9999) }));
  const sizeAt = zip.indexOf('PK\x01\x02') + 24;
  zip.writeUInt32LE(2 ** 30, sizeAt);
  await expect(read('a.zip', zip)).rejects.toThrow('500 times');
  zip.writeUInt32LE(5, sizeAt);
  await expect(read('a.zip', zip)).rejects.toThrow('not the one that the archive states');
});

test('files are refused by their size', async () => {
  expect(readLog({ source: 'a', path: sparse('a', 2 ** 25 + 1) }, 4).message).toContain('limit of 32 MB');
  await expect(readTokenizer(sparse('a', 2 ** 26 + 1))).rejects.toThrow('limit of 64 MB');
  await expect(openShards(join(sparse('manifest.json', 2 ** 28 + 1), '..'))).rejects.toThrow(
    'limit of 256 MB',
  );
});

test('a Parquet file may be larger than 32 bits can address', async () => {
  const bytes = Buffer.from(encodeParquet(tableFromArrays({ text: ['mill', 'race'] }).batches, 1).bytes);
  const path = sparse('a', 2 ** 32 + 5, bytes);
  // The footer, once more.
  appendFileSync(path, bytes.subarray(-8 - bytes.readUInt32LE(bytes.length - 8)));
  const texts = [];
  for await (const batch of (await openParquet(path)).batches()) texts.push(...batch.getChild('text'));
  expect(texts).toEqual(['mill', 'race']);
});

test('a game of too many rounds', () => {
  const round = [
    { type: 'start_kyoku', bakaze: 'S', kyoku: 1, honba: 0, scores: [25000, 25000, 25000, 25000] },
    { type: 'ryukyoku', deltas: [0, 0, 0, 0] },
  ];
  const read = (rounds) =>
    readLog(
      { content: Buffer.from(linesOf([{ type: 'start_game' }, ...Array(rounds).fill(round).flat()])) },
      4,
    );
  expect(read(1000).rounds).toHaveLength(1000);
  expect(read(1001).message).toContain('limit of 1000 rounds');
});

test.each([
  ['{"type":"start_game"}\n{"x":', '['],
  ['{"log":', '['],
  ['{"log":', '} '],
  ['<mjloggm>', '<!-- '],
  ['<mjloggm>', ' '],
  ['<mjloggm><INIT', ' seed'],
])('a log of %j and a million of %j is skipped', (start, more) => {
  const log = readLog({ content: Buffer.from(`${start}${more.repeat(1e6)}>\n`) }, 4);
  expect(log.reason).toMatch(/corrupt|truncated/);
});

test('a JSON line that never ends', async () => {
  const bytes = endless(Buffer.from('{"text":"'), Buffer.alloc(2 ** 22, 'a'));
  await expect(drain(readText({ source: 'a', format: 'jsonl', bytes }, { textKey: 'text' }))).rejects.toThrow(
    '64 million characters',
  );
});

test('an IDX record that is too large', async () => {
  const header = Buffer.from('00000803000000010001000000010000', 'hex');
  await expect(drain(readIdx('a', endless(header, header)))).rejects.toThrow('to 16 MB');
});

test.each(
  [
    [convertTable, lines(2, () => '1,'.repeat(2 ** 16) + 1), 'the limit is 65536'],
    [convertTable, lines(10_002, (i) => `1,c${i}`), 'more than 10000 different values'],
    [convertTable, `a${'\u0301'.repeat(1001)},b`, '500 accents'],
    [convertGraph, lines(50_001, (i) => `a,r${i},a`), 'limit of 50,000 relations'],
    [convertGraph, lines(10_001, (i) => `a${i},r${i},a${i + 1}`), 'relations times its nodes'],
  ].map(([convert, text, message]) => [message, convert, text]),
)('a table with %s', async (message, convert, text) => {
  const inputs = [folderOf({ 'a.csv': text })];
  await expect(lastValueFrom(convert({ inputs, out: scratch(), label: -1 }))).rejects.toThrow(message);
});
