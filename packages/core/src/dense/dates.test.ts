import { expect, test } from 'vitest';
import { dateIn, plainDate } from './dates.js';

// By Python's datetime, 5 March 2024 is day 19,787 and a Tuesday.
test.each([
  ['2024-03-05', 0],
  ['2024/3/5 18:30', 18.5],
  ['2024-03-05T18:30:00.250+02:00', 18.5],
  ['2024-03-05 06:00:00 UTC', 6],
  ['20240305', 0],
  ['20240305T183000', 18.5],
  ['1709663400', 18.5],
  ['1709663400250', 18.5],
  ['5 March 2024', 0],
  ['05-Mar-24', 0],
  ['05MAR2024', 0],
  ['Tue, 5 Mar 2024 18:30:00 GMT', 18.5],
  ['March 5th, 2024 at 12:15 a.m.', 0.25],
  ['3/5/24 6:30 PM', 18.5, 'mdy'],
  ['5.3.2024, 18:30', 18.5, 'dmy'],
  ['05-03-24', 0, 'dmy'],
])('%s', (text, hour, order) =>
  expect(dateIn(text, order)).toEqual({ days: 19_787 + hour / 24, month: 3, day: 5, weekday: 1, hour }),
);

test.each([
  ['5/3/24 6:30:07 PM', '2024-03-05 18:30:07'],
  ['31.12.1955 24:00', '1955-12-31 24:00:00'],
  ['7:05 am', '07:05:00'],
])('%s is plainly %s, which means the same', (text, plain) =>
  expect([plainDate(text, 'dmy'), dateIn(plain)]).toEqual([plain, dateIn(text, 'dmy')]),
);

test('a month starts on its first day, and a time alone has only its hour', () => {
  for (const text of ['2024-03', 'Mar 2024']) expect(dateIn(text).days).toBe(19_783);
  expect(dateIn('18:30')).toMatchObject({ days: NaN, hour: 18.5 });
});

test.each([
  '2023-02-29',
  '0000-00-00',
  '20241305',
  '1.2.10',
  '3/13/2024',
  '25:00',
  'Room 12',
  '2024-03-05 soon',
  '10-20',
])('%s is no date', (text) => expect(dateIn(text, 'dmy')).toBeUndefined());
