import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { gzipSync } from 'node:zlib';
import { folderOf, scratch } from '#support/scratch.js';
import { openShards } from '@millrace/core';
import { asBuffer } from '@millrace/core/internal';
import { lastValueFrom } from 'rxjs';
import { beforeAll, describe, expect, test } from 'vitest';
import { convertTokens, readTokenizer, tokenizerOfShards } from '../index.js';

const fixture = (name) => fileURLToPath(new URL(`../../fixtures/${name}`, import.meta.url));
const bin = (...ids) => asBuffer(Uint16Array.from(ids));
const withHeader = (header, ids) =>
  Buffer.concat([asBuffer(Int32Array.from({ length: 256 }, (_, i) => header[i] ?? 0)), asBuffer(ids)]);
/** pickle.dumps({'itos': {0: 'a', 1: 'b'}}, 2), without its memo. */
const META = Buffer.from('\x80\x02}X\x04\0\0\0itos}(K\0X\x01\0\0\0aK\x01X\x01\0\0\0bus.', 'latin1');

async function convert(files, options = {}) {
  const { out = scratch() } = options;
  const inputs = [typeof files === 'string' ? files : folderOf(files)];
  const { reused } = await lastValueFrom(convertTokens({ inputs, threads: 1, ...options, out }));
  const shards = await openShards(out, 'tokens');
  const ids = {};
  for (const split of ['train', 'val', 'test']) {
    for (const group of shards.split(split).rowGroups)
      ids[split] = (ids[split] ?? []).concat([...(await group.read()).getChild('token').toArray()]);
  }
  return { ids, reused, ...shards.manifest, tokenizer: await tokenizerOfShards(shards) };
}

describe('token files', () => {
  test.each([
    [['train.bin', 'val.bin'], { train: [0], val: [1] }],
    [['tiny_train.bin', 'tiny_val.bin', 'x_test.bin'], { train: [0], val: [1], test: [2] }],
    [['web_train_000001.bin', 'web_train_000002.bin', 'web_val_000000.bin'], { train: [0, 1], val: [2] }],
    [['train/a.bin', 'val/a.bin'], { train: [0], val: [1] }],
    [['data00.bin', 'data01.bin', 'data02.bin'], { val: [0], train: [1, 2] }],
    [['a_train.bin', 'rest.bin'], { train: [0], val: [1] }],
    [['train_ids.bin', 'val_ids.bin'], { train: [0], val: [1] }],
    [['interval.bin', 'retrain.bin'], { val: [0], train: [1] }],
  ])('%j take their roles', async (names, expected) => {
    expect((await convert(Object.fromEntries(names.map((name, i) => [name, bin(i)])))).ids).toEqual(expected);
  });

  test('a single file gives its end to validation, whatever its name', async () => {
    const files = { 'stories_val.bin': bin(...Array(10).keys()) };
    expect((await convert(files)).ids.val).toEqual([9]);
    expect((await convert(files, { valShare: 0.25 })).ids.val).toEqual([7, 8, 9]);
    expect((await convert(files, { valShare: 0 })).rows).toEqual({ train: 10, val: 0, test: 0 });
  });

  test('a file after --val does not also train', async () => {
    const folder = folderOf({ 'a.bin': bin(1), 'b.bin': bin(2) });
    expect((await convert(folder, { val: [join(folder, 'b.bin')] })).ids).toEqual({ train: [1], val: [2] });
  });

  test("llm.c's headers are not tokens, also gzipped in an archive", async () => {
    const folder = folderOf({
      'gpt_train.bin': withHeader([20240520, 1, 2], Uint16Array.of(50256, 7)),
      'llama_val.bin.gz': gzipSync(withHeader([20240801, 7, 2], Uint32Array.of(128000, 8))),
    });
    const archive = join(scratch(), 'bins.tar');
    execFileSync('tar', ['-cf', archive, '-C', folder, '.']);
    for (const input of [folder, archive])
      expect((await convert(input)).ids).toEqual({ train: [50256, 7], val: [128000, 8] });
  });

  test("nanoGPT's folder brings its vocabulary, and its text is listed, not read", async () => {
    const out = scratch();
    const { ids, tokenizer, skipped } = await convert(
      { 'input.txt': 'abba', 'meta.pkl': META, 'train.bin': bin(0, 1, 1), 'val.bin': bin(0) },
      { out },
    );
    expect([tokenizer.decode(ids.train), skipped]).toEqual(['abb', { ignored: 1 }]);
    expect(readFileSync(join(out, 'skipped.jsonl'), 'utf8')).toContain('input.txt');
  });

  const good = { 'meta.pkl': META, 'train.bin': bin(1), 'val.bin': bin(0) };
  const [earlier, earlierOut] = [folderOf(good), scratch()];
  beforeAll(() => convert(earlier, { out: earlierOut }));

  test.each([
    [asBuffer(Int32Array.of(64, 172, 5, 8, 4, -512, 512, 0)), 'it is a llama2.c model'],
    [readFileSync(fixture('tokenizer.bin')), 'it is a llama2.c tokenizer'],
    [withHeader([20240326, 3], bin(1)), 'it is an llm.c model'],
    [Buffer.of(1, 0, 1), 'an odd number of bytes'],
    [withHeader([20240520, 1, 3], bin(1, 1)), 'states 3 tokens, but it holds 2'],
    [withHeader([20240520, 2, 1], bin(1)), 'version 2'],
    [asBuffer(Uint32Array.from({ length: 300 }, (_, i) => 50_000 - i)), 'seems to hold uint32 ids'],
    [asBuffer(Uint32Array.from({ length: 300 }, (_, i) => 90_000 - i)), '16 or 32 bits wide'],
    [gzipSync(bin(...Array(900).fill(1))).subarray(0, 20), 'cannot be unpacked'],
    [bin(1, 2), "the id 2, outside the tokenizer's vocabulary of 2"],
    [bin(), 'it is empty'],
    [Buffer.from('version https://git-lfs.github.com/spec/v1\n'.repeat(2)), 'it is text'],
  ])('bad file %# is named, and the earlier set stays', async (content, cause) => {
    const [folder, out] = [earlier, earlierOut];
    const before = readdirSync(out, { recursive: true });
    await expect(convert(folderOf({ 'z.bin': content }, folder), { out })).rejects.toThrow(
      new RegExp(`z\\.bin .*${cause}`),
    );
    await (await openShards(out)).verify();
    expect(readdirSync(out, { recursive: true })).toEqual(before);
  });

  test('unchanged inputs are not read again, and a damaged asset is made anew', async () => {
    const [folder, out] = [folderOf(good), scratch()];
    const { assets } = await convert(folder, { out });
    expect((await convert(folder, { out })).reused).toBe(3);
    writeFileSync(join(out, assets.tokenizer.path), '["x"]');
    await expect((await openShards(out)).verify()).rejects.toThrow('is damaged');
    expect((await convert(folder, { out })).tokenizer.size).toBe(2);
    await convert(folderOf({ 'val.bin': bin(1), 'train.bin': bin(0, 0) }, folder), { out });
    expect(['assets', 'train'].map((name) => readdirSync(join(out, name)).length)).toEqual([2, 1]);
  });
});

describe('text', () => {
  const clean = 'the mill\nwheel 水車 🙂\n';

  test('characters are numbered in order, however the file was saved', async () => {
    for (const files of [
      { 'a.txt': clean },
      { 'A.TXT': `\ufeff${clean.replaceAll('\n', '\r\n')}`, 'README.md': 'x' },
      { 'a.txt.gz': gzipSync(clean.replaceAll('\n', '\r')) },
    ]) {
      const { ids, tokenizer } = await convert(files);
      expect(tokenizer.decode([...Array(tokenizer.size).keys()])).toBe('\n ehilmtw水車🙂');
      expect(tokenizer.decode([...ids.train, ...ids.val])).toBe(clean);
    }
  });

  test.each(['tokenizer.bin', 'tokenizer.json'])(
    'with %s, long documents get the ids of their whole text',
    async (name) => {
      const tokenizer = await readTokenizer(fixture(name));
      const documents = ['the old mill, '.repeat(16_000).trim(), 'a till', '水車水\n'.repeat(30_000).trim()];
      const whole = documents.flatMap((text) => [tokenizer.start, ...tokenizer.encode(text)]).join();
      const options = { tokenizer: fixture(name), valShare: 0, threads: 2 };
      for (const files of [
        { 'a.txt': `${documents.join('\n<|endoftext|>\n')}\n<|endoftext|>\n`.replaceAll('\n', '\r\n') },
        { 'a.jsonl': documents.map((text) => JSON.stringify({ text })).join('\n\n') },
      ]) {
        expect((await convert(files, options)).ids.train.join() === whole).toBe(true);
      }
    },
  );

  test('bad JSON lines are counted with their numbers', async () => {
    const files = { 'a.jsonl': '{"story": "ab"}\n{"story": \n{"story": " "}\n{"story": "c"}\n' };
    const { ids, skipped } = await convert(files, { tokenizer: 'bytes', textKey: 'story', valShare: 0 });
    expect([Buffer.from(ids.train).toString(), skipped]).toEqual(['ab\n\nc\n\n', { corrupt: 1, empty: 1 }]);
    await expect(convert(files)).rejects.toThrow(
      /a\.jsonl:1: it has no text under "text"\. Name one of its keys \(story\)/,
    );
    await expect(convert(files, { textKey: 'story', strict: true })).rejects.toThrow(
      'a.jsonl:2 cannot be used',
    );
  });

  test('a corpus with another key is refused early, and a long list of skips is kept whole', async () => {
    const bad = '{"content": "x"}\n';
    await expect(convert({ 'a.jsonl': bad.repeat(1000) })).rejects.toThrow(/first 1000 lines.*\(content\)/);
    const out = scratch();
    await convert({ 'a.jsonl': `{"text": "ab"}\n${bad.repeat(12_000)}` }, { out });
    expect(readFileSync(join(out, 'skipped.jsonl'), 'utf8').split('\n')).toHaveLength(12_001);
  });

  test.each([
    Buffer.from('\ufeffmill', 'utf16le'),
    Buffer.from('mill', 'utf16le'),
    Buffer.from('café', 'latin1'),
  ])('text that is not UTF-8 is refused (%#)', (content) =>
    expect(convert({ 'a.txt': content })).rejects.toThrow('a.txt is not UTF-8 text'),
  );

  test('a character that a given vocabulary lacks is named', () =>
    expect(convert({ 'a.txt': 'abc', 'meta.pkl': META })).rejects.toThrow(
      'a.txt cannot be encoded: "c" is not among',
    ));
});
