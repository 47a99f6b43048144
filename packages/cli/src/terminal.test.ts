import { expect, test } from 'vitest';
import { metricsTable } from './metrics-table.js';
import { printable, table } from './terminal.js';

test('a table may have more rows than a call may have arguments', () => {
  const rows = Array.from({ length: 200_000 }, (_, i) => ['row', String(i)]);
  expect(table(rows)[0]).toBe('row       0');
});

test('a count of 1 is a count, and a share of 1 is a share', () => {
  const metrics = { loss: 0, accuracy: 1, labels: 1, per_class: { a: { f1: 1, support: 1 } } };
  const text = metricsTable({ ...metrics, baseline: { loss: 0.5, labels: 1200 } }, 'val', true);
  expect(text.map((line) => line.replace(/ +/g, ' '))).toEqual([
    'val model baseline',
    'loss 0.0000 0.5000',
    'accuracy 1.0000',
    'labels 1 1,200',
    '',
    'per_class f1 support',
    'a 1.0000 1',
  ]);
});

test('every control character becomes an escape that JSON reads back, and other text is kept', () => {
  const controls = String.fromCharCode(...Array(160).keys()).replace(/[ -~]/g, '') + '\u2028\u202e\u2066';
  expect(printable(controls)).toMatch(/^[ -~]+$/);
  expect(JSON.parse(`"${printable(controls)}"`)).toBe(controls);
  expect(printable('東 1局, Größe, עברית, 👩‍🔬')).toBe('東 1局, Größe, עברית, 👩‍🔬');
  expect(printable('a\n\tb\r', '\n\t')).toBe('a\n\tb\\r');
});

test('columns are as wide as what is shown', () =>
  expect(
    table([
      ['a\nb', '1'],
      ['c', '2'],
    ]),
  ).toEqual(['a\\nb  1', 'c     2']));
