import { join } from 'node:path';
import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { folderOf, scratch } from '#support/scratch.js';
import { lastValueFrom } from 'rxjs';
import { expect, test } from 'vitest';
import { ZSTDDecoder } from 'zstddec/stream';
import { convertGames, convertTable } from '../index.js';
import { tarOf } from '../testing/archives.js';
import { simulated } from '../testing/logs.js';
import { convertedTokens } from '../testing/tokens.js';
import { unpacked } from './content.js';

// Written by zstd with -19, --long=27 and --long=30.
const [MILLS, LONG, TOO_LONG, SKIPPABLE] = [
  '28b52ffd0468650000306d696c6c200a0100708a1625f73b11',
  '28b52ffd0488290000726163650ad4628862',
  '28b52ffd04a0290000726163650ad4628862',
  '502a4d180400000000000000',
].map((hex) => Buffer.from(hex, 'hex'));
const MILLS_TEXT = `${'mill '.repeat(7)}mill\n`;

/** A frame of one block that is stored as it is. */
function framed(content) {
  const bytes = Buffer.from(content);
  const head = Buffer.from('28b52ffd0058000000', 'hex');
  head.writeUIntLE((bytes.length << 3) | 1, 6, 3);
  return Buffer.concat([head, bytes]);
}

const textOf = (...chunks) => text(unpacked('a.zst', Readable.from(chunks)));

test('a program may use the same zstd package itself', async () => {
  const theirs = new ZSTDDecoder();
  await theirs.init();
  expect(await textOf(MILLS)).toBe(MILLS_TEXT);
  expect(Buffer.from(theirs.decode(MILLS)).toString()).toBe(MILLS_TEXT);
});

test('frames follow each other, wherever the file is cut into chunks', async () => {
  const [wide, start] = ['x'.repeat(2 ** 17), Buffer.concat([SKIPPABLE, MILLS, LONG])];
  const bytes = Array.from(start, (byte) => Buffer.of(byte));
  expect(await textOf(...bytes, framed(wide))).toBe(`${MILLS_TEXT}race\n${wide}`);
});

test('no cut and no changed byte gives other text', async () => {
  for (let at = 4; at < MILLS.length; at++) {
    await expect(textOf(MILLS.subarray(0, at))).rejects.toThrow('a.zst cannot be unpacked: it is cut short');
    const outcome = await textOf(MILLS.with(at, MILLS[at] ^ 1)).catch((error) => error.message);
    expect(outcome).toMatch(new RegExp(`^(a\\.zst |${MILLS_TEXT}$)`));
  }
  await expect(textOf(MILLS, Buffer.from('more text'))).rejects.toThrow('belong to no zstd frame');
  await expect(textOf(TOO_LONG)).rejects.toThrow('zstd -d --long=31');
});

test('text, archives, tables and game logs may be packed with zstd', async () => {
  const corpus = {
    'a.jsonl.zst': framed('{"text":"a"}'),
    'b.tar.zst': framed(await tarOf({ 'b.txt': 'b' })),
  };
  expect((await convertedTokens(corpus, { valShare: 0 })).train).toBe('a\n\nb');
  const folder = folderOf({
    'a.csv.zst': framed('x,y\n1,a\n2,b\n3,a\n'),
    'logs/a.json.zst': framed(simulated(0).log),
  });
  const options = { valShare: 0, threads: 1 };
  const table = convertTable({ ...options, inputs: [folder], label: 'y', out: scratch() });
  expect((await lastValueFrom(table)).manifest.rows.train).toBe(3);
  const games = convertGames({ ...options, inputs: [join(folder, 'logs')], out: scratch() });
  expect((await lastValueFrom(games)).manifest.rows.train).toBe(1);
});

test.each([1, 2])('a packed log is read whatever its name, on %i threads', async (threads) => {
  const folder = folderOf({ 'a.json': framed(simulated(0).log), 'b.json.gz': framed(simulated(1).log) });
  const games = convertGames({ inputs: [folder], out: scratch(), valShare: 0, threads });
  expect((await lastValueFrom(games)).manifest.rows.train).toBe(2);
});
