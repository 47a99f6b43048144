import { of } from 'rxjs';
import { expect, test, vi } from 'vitest';
import { metricsTable } from './metrics-table.js';
import { table } from './terminal.js';
import { consoleReporter } from './training/console-reporter.js';

test('a table may have more rows than a call may have arguments', () => {
  const rows = Array.from({ length: 200_000 }, (_, i) => ['row', String(i)]);
  expect(table(rows).split('\n', 1)).toEqual(['row       0']);
});

test('a count of 1 is a count, and a share of 1 is a share', () => {
  const metrics = { loss: 0, accuracy: 1, labels: 1, per_class: { a: { f1: 1, support: 1 } } };
  const text = metricsTable({ ...metrics, baseline: { loss: 0.5, labels: 1200 } }, 'val', true);
  expect(text.replace(/ +/g, ' ').split('\n')).toEqual([
    'val model baseline',
    'loss 0.0000 0.5000',
    'accuracy 1.0000',
    'labels 1 1,200',
    '',
    'per_class f1 support',
    'a 1.0000 1',
  ]);
});

test.each([
  [[0.5, 0.3, 0.4], 'val.loss', true],
  [[0.5, 0.3, 0.31], 'val.loss', false],
  [[0.5, 0.3, 0.4], 'train.loss', false],
])('validation losses of %j, ranked by %s, point to --best: %s', (losses, monitor, expected) => {
  let said = '';
  const stderr = vi.spyOn(process.stderr, 'write').mockImplementation((text) => Boolean((said += text)));
  of(
    { type: 'start', step: 0, totalSteps: 3, settings: { train: { monitor, keep_best: 1 } } },
    ...losses.map((loss, i) => ({ type: 'validation', step: i + 1, lr: 1, train: {}, val: { loss } })),
    { type: 'end', step: 3, reason: 'finished' },
  )
    .pipe(consoleReporter('rows'))
    .subscribe();
  stderr.mockRestore();
  expect(said.includes('risen since step 2. With --best')).toBe(expected);
});
