import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { folderOf } from '#support/scratch.js';
import { asBuffer, encodeParquet } from '@millrace/core/internal';
import { tableFromArrays } from 'apache-arrow';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { convertedTokens, idsIn } from '../testing/tokens.js';
import { ListSplitter } from '../inputs/json-records.js';

const TEXTS = ['Über "the" mill; a, b | c', 'two\nlines ]} \\', 'c'];
const records = TEXTS.map((text, id) => ({ id, text }));
const quoted = (text) => `"${text.replaceAll('"', '""')}"`;
const csv = (separator) =>
  `id${separator}text\r\n${TEXTS.map((text, id) => `${id}${separator}${quoted(text)}\r\n`).join('')}`;
const jsonLines = records.map((record) => JSON.stringify(record)).join('\n');
const parquet = encodeParquet(tableFromArrays({ text: TEXTS }).batches, 2).bytes;
const whole = { valShare: 0 };

describe('documents', () => {
  test('are the same from every format, and what is only about them is left out', async () => {
    const corpus = {
      'a.csv': `\ufeff${csv(',')}`,
      'b.csv': csv(';').replace('text', 'Text'),
      'c.tsv.gz': gzipSync(csv('\t')),
      'd.csv': `text\n${TEXTS.map(quoted).join('\n')}`,
      'e.json': JSON.stringify(records, null, 2),
      'f.json.gz': gzipSync(jsonLines),
      'data/g.parquet': parquet,
    };
    const about = {
      'README.md': 'A card',
      'dataset_info.json': '{\n"text": 1\n}',
      'sizes.csv': 'name,size\na,1',
    };
    const { train, skipped } = await convertedTokens({ ...corpus, ...about }, whole);
    expect([train, skipped]).toEqual([`${TEXTS.join('\n\n')}\n\n`.repeat(7), { ignored: 3 }]);
  });

  test.each([
    ['a.csv', `Stories\n\n${csv(',')}`],
    [
      'a.csv',
      `Stories, 2026;\nAll of them;\n${csv(';')
        .replace('id;', 'id;by;')
        .replace(/^(\d);/gm, '$1;me;')}`,
    ],
    ['a.tsv', `Stories\t\n${csv('\t')}`],
  ])('are found below the titles of %s (%#)', async (name, content) => {
    expect((await convertedTokens({ [name]: content }, whole)).train).toBe(`${TEXTS.join('\n\n')}\n\n`);
  });

  test('are not taken from a list of columns that has a row for the text', async () => {
    const files = { 'columns.csv': 'name,type\ntext,string\nid,int', 'a.txt': 'mill' };
    expect(await convertedTokens(files, whole)).toMatchObject({ train: 'mill', skipped: { ignored: 1 } });
  });

  test('in a folder, a file whose first record is damaged loses only that record', async () => {
    const files = { 'a.jsonl': '{"text": "cu\n{"text": "a"}', 'b.csv': 'id,text\n1,x,y\n2,b', 'c.txt': 'c' };
    expect(await convertedTokens(files, whole)).toMatchObject({
      train: 'a\n\nb\n\nc',
      skipped: { corrupt: 2 },
    });
  });

  test("a README that a shell's * has named is not data, unless it is all there is", async () => {
    const folder = folderOf({ 'README.md': 'A card', 'a.txt': 'mill' });
    const trainOf = async (...names) =>
      (await convertedTokens(undefined, { ...whole, inputs: names.map((name) => join(folder, name)) })).train;
    expect([await trainOf('README.md', 'a.txt'), await trainOf('README.md')]).toEqual(['mill', 'A card']);
  });

  test.each([
    ['a.csv', 'id,story\n1,mill', /columns \(id, story\) with --text-key/],
    ['a.json', '[{"story": "mill"}]', /keys \(story\) with --text-key/],
    ['a.json', '[{"text": "mill"}, {"te', 'its list does not end'],
    ['a.txt', 'version https://git-lfs.github.com/spec/v1\n', 'git lfs pull'],
    ['a.jsonl.zst', Buffer.from('28b52ffd00', 'hex'), 'cut short'],
    ['a.txt', Buffer.from('fd377a585a00', 'hex'), 'xz -d'],
    ['a.txt', Buffer.from('café', 'latin1'), 'a.txt is not UTF-8 text. Name its encoding with --encoding'],
  ])('%s is refused with its cause, named or in a folder (%#)', async (name, content, cause) => {
    const folder = folderOf({ [name]: content, 'README.md': 'A card' });
    for (const input of [folder, join(folder, name)])
      await expect(convertedTokens(undefined, { inputs: [input] })).rejects.toThrow(cause);
  });

  test.each([
    ['windows-1252', { 'a.txt': Buffer.from('\x93caf\xe9\x94', 'latin1') }, '“café”'],
    ['utf-16le', { 'a.csv': Buffer.from('\ufeffid\ttext\r\n1\t水車', 'utf16le') }, '水車\n\n'],
    ['gbk', { 'a.jsonl': Buffer.from('{"text":"\xcb\xae"}', 'latin1') }, '水\n\n'],
  ])('are read as %s when that is named', async (encoding, files, text) => {
    expect((await convertedTokens(files, { ...whole, encoding })).train).toBe(text);
  });

  test("a JSON list's items are found wherever its text is cut", () => {
    const awkward = fc.string({ unit: fc.constantFrom(...'\\"[]{},a') });
    const property = fc.property(
      fc.array(fc.oneof(awkward, fc.jsonValue())),
      fc.integer({ min: 1, max: 5 }),
      (items, step) => {
        const [text, splitter, found] = [JSON.stringify(items), new ListSplitter('a'), []];
        for (let at = 0; at < text.length; at += step)
          found.push(...splitter.add(text.slice(at, at + step)), ...splitter.add(''));
        expect(`[${[...found, ...splitter.end()].join()}]`).toBe(text);
      },
    );
    fc.assert(property, { seed: 1 });
  });
});

describe('ids', () => {
  const IDS = Array.from({ length: 300 }, (_, i) => (i % 7 === 0 ? 150_000 + i : 3 * i));
  const SMALL = IDS.map((id) => id % 5);
  const npy = (descr, shape, values) =>
    Buffer.concat([
      Buffer.from(
        `${`\x93NUMPY\x01\x00v\x00{'descr': '${descr}', 'fortran_order': False, 'shape': (${shape}), }`.padEnd(127)}\n`,
        'latin1',
      ),
      asBuffer(values),
    ]);
  const index = (type) => Buffer.from(`MMIDIDX\0\0\x01\0\0\0\0\0\0\0${String.fromCharCode(type)}`);
  const read = async (files, options) =>
    (await convertedTokens(files, { ...whole, ...options }, idsIn)).train;

  test.each([
    ['bare uint32', { 'a.bin': asBuffer(Uint32Array.from(IDS)) }, IDS],
    ['bare int64', { 'a.bin': asBuffer(BigInt64Array.from(IDS, BigInt)) }, IDS],
    ['bare uint32 of a small vocabulary', { 'a.bin': asBuffer(Uint32Array.from(SMALL)) }, SMALL],
    ['bare uint16 of a small vocabulary', { 'a.bin': asBuffer(Uint16Array.from(SMALL)) }, SMALL],
    [
      "Megatron's int32",
      { 'a.bin': asBuffer(Int32Array.of(70_000, 70_001)), 'a.idx': index(4) },
      [70_000, 70_001],
    ],
    ["Megatron's uint8", { 'a.bin': Buffer.from(SMALL), 'a.idx': index(1) }, SMALL],
    ['.npy', { 'a.npy': npy('<u2', '300,', Uint16Array.from(SMALL)) }, SMALL],
    ['.npy of rows', { 'a.npy.gz': gzipSync(npy('<i8', '3, 100', BigInt64Array.from(IDS, BigInt))) }, IDS],
  ])('%s', async (_, files, ids) => expect(await read(files)).toEqual(ids));

  test('a width that was inferred is printed, and --dtype overrides it', async () => {
    const files = { 'a.bin': asBuffer(Uint32Array.from(SMALL)) };
    expect(
      readFileSync(join((await convertedTokens(files, whole, idsIn)).out, 'manifest.json'), 'utf8'),
    ).toContain('is read as uint32');
    expect(await read(files, { dtype: 'uint16' })).toEqual(SMALL.flatMap((id) => [id, 0]));
  });

  test.each([
    [npy('<f4', '2,', Float32Array.of(1, 2)), 'other than little-endian integers'],
    [npy('<i4', '3,', Int32Array.of(1, 2)), 'states 3 tokens, but it holds 2'],
    [npy('<i4', '2,', Int32Array.of(1, -100)), 'holds the id -100'],
  ])('a .npy that holds no ids is refused (%#)', (content, cause) =>
    expect(read({ 'a.npy': content })).rejects.toThrow(cause),
  );
});
