// The classifier with default settings on real tables and photos. `npm run bench -- fashion` has the whole of
// Fashion-MNIST.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { json } from '#support/command.js';
import { longTest } from '#support/long.js';
import { scratch } from '#support/scratch.js';
import { describe, expect, test } from 'vitest';

const DATA = process.env.MILLRACE_DATA;
const FASHION = process.env.MILLRACE_FASHION ?? '/usr/share/datasets/fashion-mnist';
if (!DATA) console.warn('Skipped: set MILLRACE_DATA to the folder of real data.');
if (!existsSync(FASHION))
  console.warn("Skipped: install Debian's dataset-fashion-mnist, or set MILLRACE_FASHION.");

async function trained(convert, train = []) {
  const [data, run] = [scratch(), scratch()];
  const { rows } = await json(['convert', ...convert, '--out', data]);
  const { val } = await json(['train', 'classifier', '--data', data, '--out', run, ...train]);
  return { rows, val, run };
}

describe.skipIf(!DATA)('real data', () => {
  test.each([
    ['penguins.csv', 'species', { train: 275, val: 69, test: 0 }],
    ['breast_cancer.csv', 30, { train: 455, val: 114, test: 0 }],
  ])('%s reaches 95%% as the mean of five seeds', async (file, label, sizes) => {
    const runs = await Promise.all(
      [0, 1, 2, 3, 4].map((seed) =>
        trained(
          ['table', join(DATA, 'tables', file), '--label', label, '--val-share', 0.2, '--seed', seed],
          ['--seed', seed, '--threads', 1],
        ),
      ),
    );
    const accuracies = runs.map(({ val }) => val.accuracy);
    console.log(file, accuracies.join(' '));
    for (const { rows } of runs) expect(rows).toEqual(sizes);
    expect(accuracies.reduce((sum, accuracy) => sum + accuracy) / 5).toBeGreaterThanOrEqual(0.95);
  });

  test('400 photos of clothes are told apart far better than by the baseline', async () => {
    const { rows, val } = await trained([
      'images',
      join(DATA, 'images', 'clothing.tar.gz'),
      '--val-share',
      0.2,
    ]);
    expect(rows).toEqual({ train: 320, val: 80, test: 0 });
    expect(val.baseline.accuracy).toBe(0.1);
    expect(val.accuracy).toBeGreaterThan(0.3);
  });

  longTest('the same photos through SqueezeNet reach 75% as the mean of five seeds', async () => {
    const [photos, backbone] = ['clothing.tar.gz', 'squeezenet_fire9_512.onnx'].map((name) =>
      join(DATA, 'images', name),
    );
    const accuracies = [];
    for (const seed of [0, 1, 2, 3, 4]) {
      const converting = ['images', photos, '--backbone', backbone, '--val-share', 0.2, '--seed', seed];
      accuracies.push((await trained(converting, ['--seed', seed])).val.accuracy);
    }
    console.log('photos', accuracies.join(' '));
    expect(accuracies.reduce((sum, accuracy) => sum + accuracy) / 5).toBeGreaterThanOrEqual(0.75);
  });
});

test.skipIf(!existsSync(FASHION))('one epoch of Fashion-MNIST passes 87% on its test split', async () => {
  const { rows, run } = await trained(
    ['images', FASHION],
    ['--set', 'train.epochs=1', '--set', 'train.val_steps=2'],
  );
  expect(rows).toEqual({ train: 54_000, val: 6000, test: 10_000 });
  const { accuracy, per_class } = await json(['eval', run, '--split', 'test']);
  expect(Object.values(per_class).map(({ support }) => support)).toEqual(Array(10).fill(1000));
  expect(accuracy).toBeGreaterThan(0.87);
});
