// Dates, free text and codes, and splits by a group or by time.
import { scratchFile } from '#support/scratch.js';
import { randomFor } from '@millrace/core';
import { describe, expect, test } from 'vitest';
import { converted } from '../testing/examples.js';
import { convertTable } from './convert.js';
import { readUnlabelled } from './read-unlabelled.js';

const ROWS = 200;
const isSick = (i) => i % 2 === 0;
const draw = (i, key, count) => randomFor(i, key).below(count);
const day = (i) => new Date(Date.UTC(2024, 0, 1 + i)).toJSON().slice(0, 10);
const slashed = (i) => day(i).split('-').reverse().join('/');
const WORDS = 'late parcel thanks gift refund colour size great'.split(' ');
const note = (i) => [0, 1, 2, 3].map((place) => WORDS[draw(i, place, 8)]).join(' ');

function fileOf(columns) {
  const all = { ...columns, x: (i) => randomFor(i).float(), y: (i) => (isSick(i) ? 'sick' : 'well') };
  const rows = Array.from({ length: ROWS }, (_, i) => Object.values(all).map((cell) => cell(i)));
  return scratchFile('t.csv', [Object.keys(all), ...rows].join('\n'));
}
const convert = (columns, options) =>
  converted(convertTable, { inputs: [fileOf(columns)], label: 'y', ...options });

async function read(content, encoding, options) {
  const rows = [];
  for await (const row of readUnlabelled([scratchFile('new.csv', content)], encoding, options))
    rows.push(row);
  return rows;
}

describe('dates', () => {
  const firstOfMonth = (i) => `1/${1 + (i % 12)}/2024`;

  test('give the parts that vary, and the time since an earlier column', async () => {
    const { encoding, notes } = await convert(
      { joined: day, left: (i) => (i === 9 ? 'never' : `${day(2 * i)} ${i % 24}:00`) },
      { valShare: 0 },
    );
    const [joined, left] = encoding.columns;
    expect(joined.parts.map(({ part }) => part)).toEqual(['days', 'month', 'day', 'weekday']);
    expect(joined.parts[0].mean).toBe(19_723 + 99.5);
    expect(left).toMatchObject({
      missing: true,
      since: [{ name: 'joined', mean: expect.closeTo(100.4, 1) }],
    });
    expect(notes.join()).toContain('count as missing: 1.');
  });

  test.each([
    [{ at: slashed }, {}, 'dmy'],
    [{ at: slashed }, { dates: 'mdy' }, 'dmy'],
    [{ at: firstOfMonth }, { dates: 'mdy' }, 'mdy'],
    [{ at: firstOfMonth, other: (i) => `1/${1 + (i % 30)}/2024` }, {}, 'mdy'],
    [{ at: (i) => firstOfMonth(i).replaceAll('/', '.') }, {}, 'dmy'],
  ])('have their order of day and month settled: %#', async (columns, options, order) =>
    expect((await convert(columns, options)).encoding.columns[0].order).toBe(order),
  );

  test.each([
    [firstOfMonth, /line 2: "1\/1\/2024" could have the day or the month first.*--dates/],
    [
      (i) => (i === 50 ? '1/13/2024' : slashed(i)),
      /line 14: .* has the day first, but .*line 52: .* the month first/,
    ],
  ])('are refused where it is not: %#', (at, message) => expect(convert({ at })).rejects.toThrow(message));

  test('may be digits alone, but Unix times need a name that says so', async () => {
    const seconds = (i) => 1.7e9 + 40_000 * i;
    const { encoding } = await convert({
      sold: (i) => day(i).replaceAll('-', ''),
      sent_at: seconds,
      budget: seconds,
    });
    expect(encoding.columns.map(({ kind }) => kind)).toEqual(['date', 'date', 'number', 'number']);
  });

  test('give the same split however they are written', async () => {
    const heldOut = async (at) => (await convert({ at })).val.map(({ numbers }) => numbers);
    expect(await heldOut(slashed)).toEqual(await heldOut(day));
  });

  test('of new rows may not have the other order, or be counts of days', async () => {
    const { encoding } = await convert({ at: slashed });
    await expect(read('at,x\n1/2/2024,1\n1/13/2024,1\n', encoding)).rejects.toThrow(/line 3.*--dates mdy/);
    await expect(read('at,x\n45321,1\n', encoding)).rejects.toThrow('holds numbers such as 45321');
  });
});

test('words and codes are learnt from the training rows', async () => {
  const columns = {
    note: (i) => `${note(i)} ${i}`,
    branch: (i) => `0${1 + (i % 3)}`,
    postcode: (i) => `${'EN'[draw(i, 'area', 2)]}${i}`,
    age: (i) => 20 + (i % 9),
  };
  const val = [fileOf({ ...columns, note: (i) => `unheard of ${i}`, branch: () => '09' })];
  const [words, branch, postcode, age] = (await convert(columns, { val })).encoding.columns;
  expect(words).toMatchObject({ categories: [], terms: { kind: 'words', known: WORDS.toSorted() } });
  expect([branch.codes, age.codes]).toEqual([[1, 2, 3], undefined]);
  expect(postcode.terms).toMatchObject({ kind: 'prefixes', known: expect.arrayContaining(['e', 'n1']) });
});

test('codes that are too long for a float stay apart', async () => {
  const { encoding } = await convert({ sku: (i) => 700_000_001 + draw(i, 'sku', 9) });
  expect(encoding.columns[0].categories).toHaveLength(9);
});

describe('a table of texts alone', async () => {
  const texts = Array.from({ length: ROWS }, (_, i) => `${note(i % 150)},${isSick(i)}`);
  const inputs = [scratchFile('t.csv', ['text,y', ...texts].join('\n'))];
  const { train, val, encoding } = await converted(convertTable, { inputs, label: 'y' });

  test('has its copies in one split', () => {
    const trained = new Set(train.map((row) => row.texts[0]));
    expect([val.length, val.filter((row) => trained.has(row.texts[0]))]).toEqual([20, []]);
  });

  test('takes a wider table whose cell has a line like its heading', async () => {
    const rows = await read('id,text\n1,"late\ntext\ngift"\n2,thanks', encoding);
    expect(rows.flatMap(({ values }) => values)).toEqual(['late\ntext\ngift', 'thanks']);
  });

  test.each([[['late gift', 'great size', 'thanks']], [['late,thanks', 'gift,great', '#size']]])(
    'takes new rows of one column: %j',
    async (lines) =>
      expect((await read(['Text', ...lines].join('\n'), encoding)).flatMap(({ values }) => values)).toEqual(
        lines,
      ),
  );
});

test.each([
  ['place', ['Paris, France', 'Paris, Texas', 'Lyon, France']],
  ['home town', ['New York', 'San Jose', 'Le Havre']],
])('a file of the one column "%s" gives the categories as they were typed', async (name, places) => {
  const rows = Array.from({ length: ROWS }, (_, i) => `"${places[i % 3]}",${isSick(i)}`);
  const inputs = [scratchFile('t.csv', [`${name},y`, ...rows].join('\n'))];
  const { encoding } = await converted(convertTable, { inputs, label: 'y' });
  for (const lines of [
    [name, ...places],
    ['New customers, by town', '', name, ...places],
    ['', ...[name, ...places].map((line) => `"${line}"`)],
  ])
    expect((await read(lines.join('\n'), encoding)).flatMap(({ values }) => values)).toEqual(places);
});

const GIVEAWAYS = [
  ['patient_id', (i) => `P${i % 40}`, 'ids or row numbers'],
  ['cancelled', (i) => (isSick(i) ? day(i) : ''), 'filled in for some classes'],
  ['reason', (i) => (isSick(i) ? note(i) : ''), 'filled in for some classes'],
  ['file', (i) => `scans/${isSick(i) ? 'sick' : 'well'}/${i}.png`, 'the word "(sick|well)" in it is a copy'],
  ['ref', (i) => `ORD-${1000 + i}`, 'hardly repeat'],
  ['title', (i) => `Order number ${i}`, 'hardly repeat'],
];

test('texts and dates that would give the class away are left out, unless they are kept', async () => {
  const columns = Object.fromEntries(GIVEAWAYS);
  const { encoding, notes } = await convert(columns);
  expect(encoding.columns.map((column) => column.name)).toEqual(['x']);
  for (const [name, , reason] of GIVEAWAYS)
    expect(notes.join('\n')).toMatch(new RegExp(`"${name}" is left out: .*${reason}.*--keep`));
  expect((await convert(columns, { keep: Object.keys(columns) })).encoding.columns).toHaveLength(
    GIVEAWAYS.length + 1,
  );
});

test('a stand-in such as 999999999 does not round the other numbers into one', async () => {
  const { encoding } = await convert({ rate: (i) => (i % 50 ? i / ROWS : 999_999_999) });
  expect(encoding.columns[0].mean).toBeCloseTo(0.5, 1);
});

describe('the split', () => {
  const lines = (rows) => rows.map(({ source }) => Number(source.split(':').at(-1)) - 2);

  test('keeps a group together, also if its ids are too long for a float', async () => {
    const patient = (i) => 10n ** 17n + BigInt(draw(i, 'patient', 40));
    const { train, val, encoding } = await convert({ patient }, { group: 'patient', valShare: 0.25 });
    const trained = new Set(lines(train).map(patient));
    expect(lines(val).filter((i) => trained.has(patient(i)))).toEqual([]);
    expect(Math.abs(val.length - 50)).toBeLessThan(5);
    expect(encoding.columns.map(({ name }) => name)).toEqual(['x']);
  });

  test('gives both splits groups of a rare class', async () => {
    const rows = Array.from({ length: ROWS }, (_, i) => [i % 40, i / 7, i % 40 < 6]);
    const inputs = [scratchFile('t.csv', ['patient,x,y', ...rows].join('\n'))];
    for (const seed of [0, 1, 2]) {
      const { val } = await converted(convertTable, { inputs, label: 'y', group: 'patient', seed });
      expect([val.length, val.filter(({ label }) => label === 'true').length]).toEqual([20, 5]);
    }
  });

  test('may go by a time that is no input', async () => {
    const { val, encoding } = await convert({ at: day }, { time: 'at', ignore: ['at'] });
    expect([Math.min(...lines(val)), encoding.columns.map(({ name }) => name)]).toEqual([180, ['x']]);
  });

  test.each([slashed, (time) => 1000 + time])(
    'holds out the latest rows, with all of one time: %#',
    async (written) => {
      const timeOf = (i) => ((37 * i) % ROWS) >> 3;
      const { val } = await convert({ at: (i) => written(timeOf(i)) }, { time: 'at' });
      expect(lines(val).map(timeOf).sort()).toEqual(
        [...Array(8).fill(22), ...Array(8).fill(23), ...Array(8).fill(24)].slice(-val.length),
      );
      expect([16, 24]).toContain(val.length);
    },
  );

  test.each([
    [{ time: 'note' }, /--time needs dates or numbers/],
    [{ time: 'one' }, /--time needs rows of different/],
    [{ group: 'y' }, /names the label/],
    [{ group: 'nobody' }, /no column "nobody", which --group names/],
    [{ group: 'note', time: 'x' }, /Give one of them/],
  ])('%j is refused', (options, message) =>
    expect(convert({ note, one: () => 1 }, options)).rejects.toThrow(message),
  );
});

test('new rows carry the id that names a row, as it is written', async () => {
  const { encoding } = await convert({ customer_id: (i) => i >> 1, order_id: (i) => `00${i}` });
  const content = 'x,customer_id,order_id\n1,5,007\n';
  expect([await read(content, encoding), await read(content, encoding, { id: 'customer_id' })]).toMatchObject(
    [[{ id: '007' }], [{ id: '5' }]],
  );
  expect((await read('x\n1\n', encoding))[0]).not.toHaveProperty('id');
});
