// Nothing in a table may give a held-out row's class away, and nothing sound may be lost to that care.
import { join } from 'node:path';
import { folderOf, scratchFile } from '#support/scratch.js';
import { permutation, randomFor } from '@millrace/core';
import { encodeParquet } from '@millrace/core/internal';
import { tableFromArrays, Table, Utf8View, vectorFromArray } from 'apache-arrow';
import { describe, expect, test } from 'vitest';
import { converted } from '../testing/examples.js';
import { convertTable } from './convert.js';

const times = (length, make) => Array.from({ length }, (_, i) => make(i));
const noise = (...keys) =>
  randomFor(...keys)
    .float()
    .toFixed(5);
const coin = (...keys) => randomFor(...keys).below(2);
const csv = (header, rows) => [header, ...rows].join('\n');
const convert = (header, rows, options) =>
  converted(convertTable, { inputs: [scratchFile('t.csv', csv(header, rows))], label: 'y', ...options });
const namesOf = ({ encoding }) => encoding.columns.map(({ name }) => name);
function shared({ train, val }, keyOf) {
  const trained = new Set(train.map(keyOf));
  return val.filter((row) => trained.has(keyOf(row)));
}

describe('copies', () => {
  const rows = times(200, (i) => [noise(i, 'a'), noise(i, 'b'), 'ab'[coin(i)]]);
  const thrice = [...rows, ...rows, ...rows];

  test('stay in one split, whatever their ids, notes and spelling', async () => {
    const copies = thrice.map(([a, b, y], i) => [
      i + 1,
      `note ${i}`,
      ['red', 'Red', 'RED.'][i % 3],
      i < 200 ? a : `${a}0`,
      b,
      y,
    ]);
    const result = await convert('id,note,colour,a,b,y', copies);
    expect([result.train.length, result.val.length, result.split_by]).toEqual([540, 60, 'content']);
    expect(shared(result, ({ numbers }) => numbers.slice(1).join())).toEqual([]);
  });

  test('of a single measurement are not taken for chance', async () => {
    const result = await convert(
      'a,y',
      thrice.map(([a, , y]) => [a.slice(0, 5), y]),
    );
    expect([result.split_by, shared(result, ({ numbers }) => numbers[0])]).toEqual(['content', []]);
  });

  test('larger than every class’s share still give validation rows', async () => {
    const some = rows.slice(0, 6).map(([a, b], i) => [a, b, i % 2]);
    expect((await convert('a,b,y', times(5, () => some).flat())).val).toHaveLength(5);
  });

  test('of held-out rows leave the training files, and test goes before validation', async () => {
    const folder = folderOf({
      'train.csv': csv('a,b,y', rows.slice(0, 100)),
      'val.csv': csv(
        'b;a;y',
        rows.slice(90, 120).map(([a, b, y]) => [b, a, y].join(';').replaceAll('.', ',')),
      ),
      'test.csv': csv('a,b,y', rows.slice(115, 130)),
    });
    const { train, val, test, skipped } = await converted(convertTable, { inputs: [folder], label: 'y' });
    expect([train, val, test, skipped].map(({ length }) => length)).toEqual([90, 25, 15, 15]);
    expect(skipped.at(-1)).toMatchObject({
      reason: 'duplicate',
      detail: 'a copy of it is in the test split',
    });
  });

  test('that arise by chance are split by row', async () => {
    const result = await convert(
      'a,b,c,y',
      times(400, (i) => times(4, (column) => coin(i, column))),
    );
    expect([result.val.length, result.split_by]).toEqual([40, 'row']);
    expect(shared(result, ({ numbers }) => numbers.join())).toHaveLength(40);
  });

  test('of a whole table of few possible rows still go together', async () => {
    const once = times(300, (i) => times(9, (column) => coin(i, column)));
    const { val, split_by } = await convert('a,b,c,d,e,f,g,h,y', [...once, ...once, ...once]);
    const keys = val.map(({ numbers, label }) => `${numbers} ${label}`);
    expect([split_by, val.length]).toEqual(['row', 90]);
    expect(keys.filter((key) => keys.filter((other) => other === key).length % 3)).toEqual([]);
  });

  test('added rows move few of the others', async () => {
    const heldOut = async (some) => (await convert('a,b,y', some)).val.map(({ numbers }) => numbers.join());
    const [before, after] = [await heldOut(rows.slice(0, 190)), await heldOut(rows)];
    expect(before.filter((row) => !after.includes(row)).length).toBeLessThan(3);
  });
});

describe('a column', () => {
  const order = permutation(400, randomFor('order'));
  /** All the columns in one table, since each is judged by itself. */
  const tableOf = (columns, length = 400) => [
    `${columns.map(([name]) => name)},x,y`,
    times(length, (i) => [
      ...columns.map(([, value]) => value(i, i < length / 2)),
      noise(i),
      i < length / 2 ? 'sick' : 'well',
    ]),
  ];

  const UNFIT = [
    ['patient_id', (i) => 1000 + 5 * i + (order[i] % 4), 'ids'],
    ['PatientId', (i) => 1000 + 977 * (i >> 2), 'ids'],
    ['mrn', (i) => 1000 + 5 * order[i] + (i % 4), 'ids'],
    ['n', (i) => order[i], 'ids'],
    ['case no', (i) => 7919 * i + 5, 'ids'],
    ['code', (_, isSick) => Number(isSick), 'copy of the label'],
    ['ward', (i, isSick) => (i % 50 ? (isSick ? 'east' : 'west') : ''), 'copy of the label'],
    ['treated', (_, isSick) => (isSick ? 1 : ''), 'copy of the label'],
    ['name', (i) => `person ${i}`, 'hardly repeat'],
  ];

  test('that gives the class away is left out and named, unless it is kept', async () => {
    const [[header, rows], keep] = [tableOf(UNFIT), UNFIT.map(([name]) => name)];
    for (const given of [rows, [...rows, ...rows, ...rows]]) {
      const result = await convert(header, given);
      expect(namesOf(result)).toEqual(['x']);
      for (const [name, , reason] of UNFIT)
        expect(result.notes.join('\n')).toMatch(new RegExp(`"${name}" is left out: .*${reason}.*--keep`));
    }
    expect(namesOf(await convert(header, rows, { keep }))).toEqual([...keep, 'x']);
  });

  test.each([
    [72, { age: (i) => 18 + i, 'age at entry': (i) => i, height: (i) => 140 + i }],
    [
      400,
      {
        income: (i) => 20_000 + 1013 * i + order[i],
        amount_paid: (i) => 5000 * order[i] + i,
        store_id: (i) => i % 7,
        grade: (i, isSick) => (isSick ? 1 : 3) + (i % 2),
      },
    ],
    [3000, { score: (i) => randomFor(i).below(3000) }],
  ])('of measurements or categories is kept among %i rows', async (length, columns) =>
    expect(namesOf(await convert(...tableOf(Object.entries(columns), length)))).toEqual([
      ...Object.keys(columns),
      'x',
    ]),
  );

  test('of ids is known among more rows than are sampled', async () => {
    const shuffled = permutation(5000, randomFor('many'));
    expect(namesOf(await convert(...tableOf([['ref', (i) => 70_000 + 3 * shuffled[i]]], 5000)))).toEqual([
      'x',
    ]);
  });
});

describe('the label', () => {
  const labelled = (names, x = noise) => times(120, (i) => [x(i), names[i % names.length]]);
  const withGap = (i) => (i === 7 ? 'NA' : noise(i));

  test.each([
    [labelled(['NA', 'EU', 'APAC']), 'APAC EU NA'],
    [labelled(['NA', 'yes', 'no']), 'no yes'],
    [labelled(['NA', 1, 2]), '1 2'],
    [labelled(['NA', 'male', 'female'], withGap), 'female male'],
    [labelled(['NA', ...times(19, (i) => ['male', 'female'][i % 2])]), 'female male'],
  ])('NA is a class or a gap: %#', async (rows, classes) =>
    expect((await convert('x,y', rows)).encoding.classes.join(' ')).toBe(classes),
  );

  test('NA needs --missing where the table leaves it open', async () => {
    const rows = labelled(['NA', 'Europe', 'Asia']);
    await expect(convert('x,y', rows)).rejects.toThrow(
      /40 rows have the label "NA".*--missing NA.*--missing ''/,
    );
    expect((await convert('x,y', rows, { missing: [''] })).encoding.classes).toHaveLength(3);
    expect((await convert('x,y', rows, { missing: ['NA'] })).encoding.classes).toHaveLength(2);
  });

  test('is refused as a quantity, unless --text says that it holds classes', async () => {
    const rows = (value) => times(1000, (i) => [noise(i), value(i)]);
    for (const value of [(i) => 100 + 5 * (i % 172), (i) => i % 172, (i) => (i % 30) / 4])
      await expect(convert('x,y', rows(value))).rejects.toThrow(/different values .* a quantity.*--text y/);
    expect(
      (
        await convert(
          'x,y',
          rows((i) => 5 * (i % 172)),
          { text: ['y'] },
        )
      ).encoding.classes,
    ).toHaveLength(172);
    expect(
      (
        await convert(
          'x,y',
          rows((i) => 1 + (i % 26)),
        )
      ).encoding.classes,
    ).toHaveLength(26);
  });
});

describe('files', () => {
  const contest = folderOf({
    'gender_submission.csv': csv(
      'Id,Won',
      times(10, (i) => [81 + i, 0]),
    ),
    'test.csv': csv(
      'Id,Age',
      times(10, (i) => [81 + i, noise(i, 'test')]),
    ),
    'train.csv': csv(
      'Id,Won,Age',
      times(80, (i) => [1 + i, coin(i), noise(i, 'age')]),
    ),
  });

  test.each([
    [[contest], 'Won'],
    [[contest], 1],
    [['gender_submission.csv', 'test.csv', 'train.csv'].map((name) => join(contest, name)), 'Won'],
  ])("a competition's test rows and sample submission are listed: %#", async (inputs, label) => {
    const { train, val, skipped } = await converted(convertTable, { inputs, label });
    expect(train.length + val.length).toBe(80);
    expect(skipped.map(({ detail }) => detail)).toEqual([
      'it is a sample submission',
      'it has no column "Won", so it is for "millrace predict"',
    ]);
  });

  test('without a label, the columns to choose from are those of the training table', () =>
    expect(converted(convertTable, { inputs: [contest], label: undefined })).rejects.toThrow(
      /train.csv holds.*"Won", "Age"/,
    ));

  test('what --test names must have the label', () =>
    expect(
      converted(convertTable, {
        inputs: [join(contest, 'train.csv')],
        test: [join(contest, 'test.csv')],
        label: 'Won',
      }),
    ).rejects.toThrow(/test.csv has no column "Won"/));

  test("UCI's NAME.test is the test split", async () => {
    const rows = (count, end) =>
      times(count, (i) => `${noise(i, end)}, ${['State', '?'][coin(i)]}, ${['<=50K', '>50K'][i % 2]}${end}`);
    const inputs = [
      folderOf({
        'c.data': rows(80, '').join('\n'),
        'c.test': csv('|1x3 Cross validator', rows(30, '.')),
        'c.names': 'About',
      }),
    ];
    const { test, encoding } = await converted(convertTable, { inputs, label: -1 });
    expect([test.length, encoding.classes]).toEqual([30, ['<=50K', '>50K']]);
  });

  test.each([
    [
      '% made up\n@RELATION toy\n\n@attribute a numeric\n@attribute y {a,b}\n@data\n1,a\n2,b\n',
      'is an ARFF file',
    ],
    ['{"a": 1, "y": 2}\n{"a": 2, "y": 1}\n', 'is JSON'],
    ['1 1:0.5 3:2\n-1 2:1 3:1\n1 1:2 2:1\n', "is in LIBSVM's format"],
    ['<!DOCTYPE html>\n<p>a,b</p>', 'is XML or HTML'],
  ])('%j %s', (content, cause) =>
    expect(converted(convertTable, { inputs: [scratchFile('t.txt', content)], label: -1 })).rejects.toThrow(
      `t.txt ${cause}`,
    ),
  );

  test('Parquet text may be of the type string_view', async () => {
    const y = vectorFromArray(['a', 'longer than twelve bytes', null], new Utf8View());
    const { batches } = new Table({ x: tableFromArrays({ x: Float64Array.of(1.5, 2, 3) }).getChild('x'), y });
    const inputs = [scratchFile('t.parquet', encodeParquet(batches, 10).bytes)];
    expect((await converted(convertTable, { inputs, label: 'y' })).encoding.classes).toEqual([
      'a',
      'longer than twelve bytes',
    ]);
  });

  test('another encoding is refused with the flag that reads it', async () => {
    const options = {
      inputs: [scratchFile('t.csv', Buffer.from('x,y\n1.5,café\n2,thé\n', 'latin1'))],
      label: 'y',
    };
    await expect(converted(convertTable, options)).rejects.toThrow(/t.csv .*--encoding/);
    expect((await converted(convertTable, { ...options, encoding: 'latin1' })).encoding.classes).toEqual([
      'café',
      'thé',
    ]);
  });
});
