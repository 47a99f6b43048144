import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { MAX_ROW_LENGTH, readDelimited } from './delimited.js';

async function read(content, options = {}, chunkSize = 5000) {
  const whole = Buffer.from(content);
  async function* bytes() {
    for (let at = 0; at < whole.length; at += chunkSize) yield whole.subarray(at, at + chunkSize);
  }
  const found = [];
  for await (const { rows, lines } of readDelimited({ source: 'a.csv', bytes: bytes() }, options))
    rows.forEach((row, i) => found.push([lines[i], ...row]));
  return found;
}

test.each([
  ['commas', 'a,b\n007,"x, y"\n'],
  ['no last newline', 'a,b\n007,"x, y"'],
  ['semicolons', 'a;b\n007;x, y\n'],
  ['tabs', 'a\tb\n007\tx, y\n'],
  ['bars', 'a|b\n007|x, y\n'],
  ['a mark and CRLF', '\ufeffa,b\r\n007,"x, y"\r\n'],
  ['CR', 'a,b\r007,"x, y"\r'],
  ['padding', 'a ; "b"\n 007 ; x, y\n'],
  ['gzip', gzipSync('a,b\n007,"x, y"\n')],
])('reads a table with %s', async (_, content) => {
  expect(await read(content)).toEqual([
    [1, 'a', 'b'],
    [2, '007', 'x, y'],
  ]);
});

test('counts the lines of sep=, blank rows and cells that span lines', async () => {
  expect(await read('sep=:\na:b\n\n : \n"1\n2":c,d\n3:4\n')).toEqual([
    [2, 'a', 'b'],
    [5, '1\n2', 'c,d'],
    [7, '3', '4'],
  ]);
});

test('composes accents', async () => {
  expect(await read('e\u0301,\u00e9')).toEqual([[1, '\u00e9', '\u00e9']]);
});

test('splits at spaces only when allowed', async () => {
  expect(await read('# from, to\n1  2\n3 4\n', { spaces: true })).toEqual([
    [1, '#', 'from,', 'to'],
    [2, '1', '2'],
    [3, '3', '4'],
  ]);
  expect(await read('a b\n')).toEqual([[1, 'a b']]);
});

test('gives the same rows wherever the pieces are cut', async () => {
  const cell = fc.stringMatching(/^[aé][b,"\n]{0,6}[c語]$/);
  const table = fc.array(fc.tuple(cell, cell), { minLength: 1, maxLength: 5 });
  const property = fc.asyncProperty(table, fc.integer({ min: 999, max: 40_000 }), async (some, chunkSize) => {
    const rows = Array.from({ length: 5000 }, (_, i) => some[i % some.length]);
    const text = rows.map((row) => row.map((cell) => `"${cell.replaceAll('"', '""')}"`).join()).join('\r\n');
    expect((await read(text, {}, chunkSize)).map((row) => row.slice(1)).join('|')).toBe(rows.join('|'));
  });
  await fc.assert(property, { seed: 1, numRuns: 10 });
});

test('a TSV may quote its cells or hold speech as it is, wherever the pieces are cut', async () => {
  const speech = fc
    .constantFrom('"Hi," she said', '"a" or "b"', 'say "hi"', '""a" b')
    .map((cell) => [cell, cell]);
  const quoted = fc
    .stringMatching(/^["a][b\t"\n]{0,6}c$/)
    .map((cell) => [cell, `"${cell.replaceAll('"', '""')}"`]);
  const table = fc.array(fc.tuple(fc.oneof(speech, quoted), speech), { minLength: 1, maxLength: 5 });
  const property = fc.asyncProperty(table, fc.integer({ min: 999, max: 40_000 }), async (some, chunkSize) => {
    const rows = Array.from({ length: 5000 }, (_, i) => some[i % some.length]);
    const text = rows.map((row) => row.map(([, written]) => written).join('\t')).join('\n');
    const found = await read(text, { separator: '\t' }, chunkSize);
    expect(found.map((row) => row.slice(1)).join('|')).toBe(
      rows.map((row) => row.map(([cell]) => cell)).join('|'),
    );
  });
  await fc.assert(property, { seed: 1, numRuns: 15 });
  expect(await read('"Hi," she said\t1\n"No," he said\t2')).toEqual([
    [1, '"Hi," she said', '1'],
    [2, '"No," he said', '2'],
  ]);
});

test.each([
  ['a\tb\n1\t"open\n2\t"x" y\n', /line 2: a quoted cell is not closed/],
  ['a\tb\n1\t"say \\"x\\" y"\n', /line 2: a quoted cell is not closed/],
  [`a\tb\n1\t"${'""'.repeat(MAX_ROW_LENGTH)}`, /line 2: the row is longer than the limit/],
  ['a,b\n1,2\n3,"4\n5,6\n', /a\.csv, line 3: a quoted cell is not closed/],
  [Buffer.from('a,b\n\xe9,2\n', 'latin1'), /a\.csv is not UTF-8/],
  [gzipSync('a,b\n1,2\n'.repeat(99)).subarray(0, 30), /a\.csv cannot be unpacked/],
  [`a,b\n${'x'.repeat(MAX_ROW_LENGTH + 2 ** 19)}`, /line 2: the row is longer than the limit/],
])('names the cause of fault %#', async (content, message) => {
  await expect(read(content, {}, 2 ** 18)).rejects.toThrow(message);
});
