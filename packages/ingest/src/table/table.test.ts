import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { gzipSync } from 'node:zlib';
import { folderOf, scratch } from '#support/scratch.js';
import { UserError } from '@millrace/core';
import { zipSync } from 'fflate';
import { describe, expect, test } from 'vitest';
import { converted } from '../testing/examples.js';
import { numberIn } from './cells.js';
import { convertTable } from './convert.js';
import { readUnlabelled } from './read-unlabelled.js';

const HEADER = ['kind', 'coat', 'length', 'mass'];
const ROWS = Array.from({ length: 30 }, (_, i) => [
  ['cat', 'dog', '=fox'][i % 3],
  i === 4 ? 'NA' : ['long', 'short'][i % 2],
  i === 7 ? '' : `${(i * 7) % 31}.5`,
  String(1000 + ((i * 37) % 101)),
]);
const csv = (rows, separator = ',') => rows.map((row) => `${row.join(separator)}\n`).join('');
const CLEAN = csv([HEADER, ...ROWS]);
const edited = (edit) => ROWS.map((row, i) => edit([...row], i));

const fileOf = (content, name = 'pets.csv') => join(folderOf({ [name]: content }), name);
const convert = (content, options, name) =>
  converted(convertTable, { inputs: [fileOf(content, name)], label: 'kind', valShare: 0, ...options });
const valuesOf = ({ train }) => train.map(({ label, texts, numbers }) => [label, ...texts, ...numbers]);
const EXPECTED = ROWS.map(([kind, coat, length, mass]) => [
  kind,
  coat === 'NA' ? '' : coat,
  Number(length || NaN),
  Number(mass),
]);

describe('a table as people save it gives the same rows', () => {
  const german = edited(([kind, coat, length, mass]) => [
    kind,
    coat,
    length.replace('.', ','),
    mass.replace(/^1/, '1.'),
  ]);
  test.each([
    ['as it is', CLEAN],
    ['gzipped', gzipSync(CLEAN)],
    ['with a mark, CRLF and empty rows', `\ufeff${CLEAN.replaceAll('\n', '\r\n,,,\r\n\r\n')}`],
    ['with semicolons, decimal commas and grouped digits', csv([HEADER, ...german], ';')],
    ['with quoted grouped digits', csv([HEADER, ...edited((row) => row.with(3, `"1,${row[3].slice(1)}"`))])],
    ['under titles', `Pets,,,\nExported,2024-01-31,,\nkind\n# by hand, mostly\n\n${CLEAN}`],
    [
      'with notes, totals and a repeated header',
      `${csv([HEADER, ...ROWS.slice(0, 9), HEADER, ...ROWS.slice(9)])}Total,,1,2\nSource: vet,,,\n`,
    ],
    ['with empty columns at the end', CLEAN.replaceAll('\n', ',,\n')],
    ['with another spelling of the label column', CLEAN.replace('kind', ' Kind ')],
    ['with other words for a gap', CLEAN.replace(',,', ',-,').replace('NA', '#N/A')],
    ['without a header', csv(ROWS), { label: 0 }],
    ['without a header, under a line of counts', `30,3,cat,dog\n${csv(ROWS)}`, { label: '-4' }],
    ['with a header and the label by index', CLEAN, { label: '0' }],
    ["with pandas's numbers for a header", csv([[0, 1, 2, 3], ...ROWS]), { label: 0 }],
  ])('%s', async (_, content, options) =>
    expect(valuesOf(await convert(content, options))).toEqual(EXPECTED),
  );

  test('in two files of an archive, with the columns in another order', async () => {
    const files = {
      'a.csv': csv([HEADER, ...ROWS.slice(0, 9)]),
      'b.tsv': csv(
        [HEADER, ...ROWS.slice(9)].map((row) => row.toReversed()),
        '\t',
      ),
      'README.txt': 'Hello',
    };
    const zip = zipSync(
      Object.fromEntries(Object.entries(files).map(([name, text]) => [name, Buffer.from(text)])),
    );
    const result = await convert(zip, {}, 'pets.zip');
    expect(valuesOf(result)).toEqual(EXPECTED);
    expect(result.skipped).toMatchObject([
      { reason: 'ignored', source: expect.stringMatching(/README.txt$/) },
    ]);
  });

  test('a table of text alone keeps its first row, or knows it for a header', async () => {
    const rows = ROWS.map((row) => row.slice(0, 2));
    for (const content of [csv(rows), csv([['kind', 'coat'], ...rows])])
      expect((await convert(content, { label: 0 })).train).toHaveLength(30);
  });
});

test.each([
  ['1 234,5', 1234.5],
  ["1'234.5", 1234.5],
  ['12,34,567', 1234567],
  ['−2', -2],
  ['(3.5)', -3.5],
  ['12,5 %', 0.125],
  ['$1,234.50', 1234.5],
  ['-€5', -5],
  ['1,5E-3', 0.0015],
  ['.5', 0.5],
  ['0,125', 0.125],
  ['+7', 7],
  ['１２．５', 12.5],
  ['0x10', NaN],
  ['1.2.3', NaN],
  ['2024-01-31', NaN],
  ['12 kg', NaN],
  ['Infinity', NaN],
  ['1,23,4', NaN],
])('the cell %s is %d', (cell, value) => expect(numberIn(cell)).toBe(value));

test('scaling and categories are learnt on the training rows alone', async () => {
  const val = [fileOf('kind,coat,length,mass\ncat,none,NA,9000\nemu,long,5,NA\n')];
  const { encoding, notes } = await convert(
    'kind,coat,length,mass\ncat,short,1,7\ndog,,5,7\ncat,long,NA,7\n-100,curly,99,7\n',
    { val },
  );
  expect(encoding).toMatchObject({ classes: ['cat', 'dog', 'emu'], counts: [2, 1, 0] });
  expect(encoding.columns).toEqual([
    { name: 'coat', kind: 'text', categories: ['long', 'short'], missing: true },
    { name: 'length', kind: 'number', mean: 3, deviation: 2, missing: true },
    { name: 'mass', kind: 'number', mean: 7, deviation: 1, missing: false },
  ]);
  expect(notes).toContain('These classes have no training data: "emu".');
});

test('the validation share is exact, even by class, and follows the seed; an unchanged set is kept', async () => {
  const options = { inputs: [fileOf(CLEAN)], label: 'kind', valShare: 0.2, out: scratch() };
  const heldOut = async (seed) => (await converted(convertTable, { ...options, seed })).val;
  const [first, second] = [await heldOut(1), await heldOut(2)];
  expect(first.map(({ label }) => label).sort()).toEqual(['=fox', '=fox', 'cat', 'cat', 'dog', 'dog']);
  expect(second).not.toEqual(first);
  expect(await converted(convertTable, { ...options, seed: 1 })).toMatchObject({ val: first, reused: 0 });
  expect(await converted(convertTable, { ...options, seed: 1 })).toMatchObject({ val: first, reused: 1 });
});

test('a file that is held out is not trained on, though the training folder holds it', async () => {
  const folder = folderOf({ 'a.csv': CLEAN, 'b.csv': csv([HEADER, ...ROWS.slice(0, 4)]) });
  const { train, test } = await converted(convertTable, {
    inputs: [folder],
    test: [join(folder, 'b.csv')],
    label: 'kind',
    valShare: 0,
  });
  expect([train.length, test.length]).toEqual([26, 4]);
});

test('row numbers and names are left out, and --text and --ignore choose', async () => {
  const content = csv([
    ['', 'id', 'name', 'room', ...HEADER],
    ...ROWS.map((row, i) => [(i * 7) % 30, 100 + i, `pet ${i}`, i % 4, ...row]),
  ]);
  const { encoding, notes } = await convert(content, { text: ['room'], ignore: ['-1'] });
  expect(encoding.columns.map(({ name, kind }) => `${name} ${kind}`)).toEqual([
    'room text',
    'coat text',
    'length number',
  ]);
  expect(notes.filter((note) => note.includes('left out'))).toHaveLength(3);
});

test('other spellings of a class or a category are merged, unless the case is the meaning', async () => {
  const rows = ['cat,male,Aa', 'cat,male,aa', 'CAT,Male.,AA', 'dog,ｍａｌｅ,AABB', 'dog,female,aabb'];
  const { encoding, notes, train } = await convert(`kind,sex,gene\n${rows.join('\n')}`);
  expect(train.map(({ label }) => label)).toEqual(['cat', 'cat', 'cat', 'dog', 'dog']);
  expect(encoding.columns.map(({ categories }) => categories.join())).toEqual([
    'female,male',
    'AA,AABB,Aa,aa,aabb',
  ]);
  expect(notes).toContain('In the column "kind", "CAT" counts as "cat".');
});

test("R's row names have no name above them", async () => {
  const { encoding } = await convert(csv([HEADER, ...ROWS.map((row, i) => [`r${i}`, ...row])]));
  expect(encoding.header).toEqual(['column 0', ...HEADER]);
  expect(encoding.columns.map(({ name }) => name)).toEqual(HEADER.slice(1));
});

test('labels have one spelling and a natural order, and rows without one are listed', async () => {
  const { encoding, skipped } = await convert('x,y\n1,10\n2,2.0\n3,2\n4,\n5,NA\n6,-1\n', { label: 'y' });
  expect(encoding).toMatchObject({ classes: ['-1', '2', '10'], counts: [1, 2, 1] });
  expect(skipped.map(({ source, reason }) => source.split(':').at(-1) + reason)).toEqual([
    '5unlabelled',
    '6unlabelled',
  ]);
  expect((await convert('x,y\n1,NA\n2,EU\n', { label: 'y', missing: ['?'] })).encoding.classes).toEqual([
    'EU',
    'NA',
  ]);
});

test("pyarrow's types are read as numbers and texts", async () => {
  const options = {
    inputs: [fileURLToPath(new URL('../../fixtures/animals.parquet', import.meta.url))],
    label: 'kind',
    valShare: 0,
  };
  await expect(converted(convertTable, options)).rejects.toThrow(/"tags" holds List.*--ignore/);
  expect(valuesOf(await converted(convertTable, { ...options, ignore: ['tags'] }))).toEqual([
    ['0', 'true', 'fur', '2020-01-31', 1.5, 2, 1.25],
    ['1', 'false', 'scales', '2020-01-31', NaN, 4, -2.5],
    ['1', '', '', '', NaN, NaN, NaN],
    ['0', 'true', 'fur', '2021-12-01', 4.5, 6, Math.fround(0.05)],
  ]);
});

test.each([
  [CLEAN, { label: 'species' }, /pets.csv has no column "species".*"kind", "coat", "length", "mass"/],
  [CLEAN, { label: 'cat' }, /has no column "cat"/],
  [CLEAN, { label: undefined }, /Say with --label which column of .*pets.csv/],
  [csv(ROWS), { label: 4 }, /no header. Give an index from 0 to 3/],
  [CLEAN, { label: 'mass' }, /"mass" has 30 different values in 30 rows/],
  [CLEAN.replace('coat', 'kind'), {}, /could mean two columns. Count from the end: -4 or -3/],
  [CLEAN.replace('14.5', '14.S'), {}, /line 4: "14.S" is not a number.*"length"/],
  [CLEAN.replace('14.5', '14,5'), {}, /line 4: the row has 5 cells, but the table has 4/],
  [CLEAN.replace(',14.5', ''), {}, /line 4: the row has 3 cells/],
  [CLEAN.replace('14.5', '1e60'), {}, /line 4: "1e60" in the column "length" is too large/],
  ['kind;mass\ncat;1.234\ndog;2\n', {}, /line 2: "1.234" could be 1.234 or 1234.*--decimal/],
  ['kind,mass\ncat,1\ncat,2\n', {}, /only the class "cat"/],
  ['kind,mass\n', {}, /a header, but no rows/],
  ['kind\ncat\ndog\n', {}, /no column besides the label/],
  ['', {}, /pets.csv is empty/],
])('bad input %# is refused with its cause', async (content, options, message) => {
  const error = await convert(content, options).catch((error) => error);
  expect(error).toBeInstanceOf(UserError);
  expect(error.message).toMatch(message);
});

test('--decimal settles a doubt', async () => {
  const { train } = await convert('kind;mass\ncat;1.234\ndog;2\n', { decimal: ',' });
  expect(train.map(({ numbers }) => numbers)).toEqual([[1234], [2]]);
});

describe('new rows', async () => {
  const { encoding } = await convert(CLEAN);
  async function read(content) {
    const rows = [];
    for await (const { values } of readUnlabelled([fileOf(content)], encoding)) rows.push(values);
    return rows;
  }
  test.each([
    'kind,coat,length,mass\n,long,2.5,\n',
    'Title\nMass;note;Length;Coat\n-;hello;2,5;long\n',
    'cat,long,2.5,NA\n',
    'long,2.5,\n',
  ])('%j is matched to the columns', async (content) =>
    expect(await read(content)).toEqual([['long', 2.5, NaN]]),
  );

  test.each([
    ['coat,length\nlong,2\n', /has no column "mass", which the model reads/],
    ['long,2\n', /has 2 columns, but the model's table had 4/],
    ['coat,length,mass\nlong,tall,3\n', /line 2: "tall" in the column "length" is not a number/],
  ])('%j is refused', (content, message) => expect(read(content)).rejects.toThrow(message));
});

test.each([
  [40, 'is left out: its numbers have a unit, as in "0.5 mm"'],
  [8, 'is read as text: its numbers have a unit'],
])('a column of %i numbers with a unit is pointed out', async (different, note) => {
  const rows = Array.from({ length: 40 }, (_, i) => `${i % different}.5 mm,${i % 3},${'ab'[i % 2]}\n`);
  const inputs = [folderOf({ 'a.csv': `length,x,y\n${rows.join('')}` })];
  expect((await converted(convertTable, { inputs, label: 'y', valShare: 0 })).notes.join()).toContain(note);
});

test('a numeric label is read as a number, and a copy of it is no input', async () => {
  const rows = Array.from({ length: 40 }, (_, i) => `${(i * i) % 17},${i}5;${i - 100},5;${i - 100},5`);
  const inputs = [fileOf(['x;again;y', ...rows, '1,5;2;NA', '3,5;-100;-100'].join('\n'))];
  const { train, val, encoding, skipped } = await converted(convertTable, {
    inputs,
    label: 'y',
    numericLabel: true,
  });
  const labels = train.map(({ label }) => Number(label));
  expect([...labels, ...val.map(({ label }) => Number(label))].sort()).toEqual(
    [-100, ...rows.map((_, i) => i - 100.5)].sort(),
  );
  expect([val.length, skipped.length, encoding.classes, encoding.columns.map(({ name }) => name)]).toEqual([
    4,
    1,
    [],
    ['x'],
  ]);
  expect(encoding.target.mean).toBeCloseTo(labels.reduce((a, b) => a + b) / labels.length, 4);
  const bad = [fileOf('x,y\n1,2\n2,3\n3,high')];
  await expect(converted(convertTable, { inputs: bad, label: 'y', numericLabel: true })).rejects.toThrow(
    '"high" in the column "y" is not a number',
  );
});
