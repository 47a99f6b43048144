// However its files are named and given, held-out data must stay out of training.
import { join } from 'node:path';
import { folderOf, scratch } from '#support/scratch.js';
import { lastValueFrom } from 'rxjs';
import sharp from 'sharp';
import { expect, test } from 'vitest';
import { placeImages } from '../images/folders.js';
import { convertGraph, convertImages, convertPairs, convertTable } from '../index.js';
import { npyHeader } from '../pairs/npy.js';
import { splitsByName } from './named-splits.js';

const manifestOf = async (convert, options) =>
  (await lastValueFrom(convert({ out: scratch(), ...options }))).manifest;
const lines = (count, line) => Array.from({ length: count }, (_, i) => `${line(i)}\n`).join('');

test.each([
  ['train.bin tiny_val.bin web_val_000000.bin stories-valid.txt wiki.test.raw', 'train val val val test'],
  ['a.csv Testset.csv iris_test_final.csv dev2.csv', '- test test val'],
  ['latest.csv contest.csv évaluation.csv train_test.csv', '- - - -'],
  ['blood_test.csv urine_test.csv', '- -'],
  ['ab_test_train.bin ab_test_val.bin ab_test_test.bin', 'train val test'],
  ['train_delays_train.csv train_delays_val.csv', 'train val'],
  ['blood_test.csv blood_test_val.csv', '- val'],
  ['train_1.bin train_2.bin', 'train train'],
  ['train.txt dev_test.txt', 'train test'],
  ['essay.txt web-dev-notes.md unit_testing_guide.txt', '- - -'],
  ['cora_train_edges.txt cora_test_edges.txt', 'train test'],
  ['test/training_report.txt train/how_to_test_soil.txt train/val.txt', 'test train val'],
  ['train/blood_test.csv test/blood_test.csv', 'train test'],
  ['test/data/a.csv test/data/val/b.csv', '- val'],
  ['home/dev/data/a.csv mnt/b.csv', '- -'],
  ['seg_train/cat/1.jpg train/Val_Kilmer/1.jpg val/cat/test.jpg', 'train train val'],
  ['Val_Kilmer/1.jpg Ann/test.jpg', '- -'],
])('the names %s say %s', (paths, splits) => {
  const said = splitsByName(paths.split(' '), { arePhotos: paths.endsWith('jpg') });
  expect(said.map((split) => split ?? '-').join(' ')).toBe(splits);
});

test('tables take their splits from their names, unless that leaves nothing to train on', async () => {
  const table = (count) => `x,y\n${lines(count, (i) => `${count + i / 32},${i % 2 ? 'a' : 'b'}`)}`;
  const rowsOf = async (files) =>
    (await manifestOf(convertTable, { inputs: [folderOf(files)], label: 'y' })).rows;
  expect(await rowsOf({ 'train.csv': table(20), 'val.csv': table(6), 'test.csv': table(4) })).toEqual({
    train: 20,
    val: 6,
    test: 4,
  });
  expect(await rowsOf({ 'blood_test.csv': table(20), 'README.md': 'x' })).toEqual({
    train: 18,
    val: 2,
    test: 0,
  });
});

test('a column of row ids is left out even with gaps', async () => {
  const folder = folderOf({
    'a.csv': `id,x,y\n${lines(40, (i) => `${i + Math.floor(i / 9)},${(i * 7) % 5},${i < 20 ? 'a' : 'b'}`)}`,
  });
  const { about } = await manifestOf(convertTable, { inputs: [folder], label: 'y' });
  expect(about.encoding.columns.map(({ name }) => name)).toEqual(['x']);
});

test('folders of images keep their splits when each is an input, and share no picture', async () => {
  const files = {};
  for (const [i, name] of [
    'train/a/1',
    'train/a/2',
    'train/b/1',
    'train/b/2',
    'test/a/1',
    'test/b/1',
  ].entries()) {
    const create = { width: 2, height: 2, channels: 3, background: { r: 40 * i, g: 0, b: 0 } };
    files[`${name}.png`] = await sharp({ create }).png().toBuffer();
  }
  const folder = folderOf({ ...files, 'train/b/copy.png': files['test/b/1.png'] });
  const inputs = ['test', 'train'].map((name) => join(folder, name));
  const rows = { train: 4, val: 0, test: 2 };
  expect((await manifestOf(convertImages, { inputs, valShare: 0 })).rows).toEqual(rows);
  const named = folderOf(files, join(scratch(), 'training data'));
  expect((await manifestOf(convertImages, { inputs: [named], valShare: 0 })).rows).toEqual(rows);
});

test('a class with train in its name and folders of its own is no split', () => {
  const images = ['beach/1', 'forest/1', 'train_station/in/1', 'train_station/out/1'].map(
    (name) => `p/${name}.jpg`,
  );
  for (const inputs of [['p'], ['p/beach', 'p/forest', 'p/train_station']]) {
    const placed = placeImages(images, inputs, 'train');
    expect(images.slice(0, 2).map((image) => placed.get(image)?.label)).toEqual(['beach', 'forest']);
    expect(placed.size).toBe(4);
  }
});

test('vectors after --val leave the folder that trains', async () => {
  const npy = (rows, value) =>
    Buffer.concat([
      npyHeader([rows, 1]),
      Buffer.from(new Float32Array(rows).map((_, i) => value + i).buffer),
    ]);
  const folder = folderOf({
    'a-source.npy': npy(2, 1),
    'a-target.npy': npy(2, 2),
    'b-source.npy': npy(5, 30),
    'b-target.npy': npy(5, 4),
  });
  const val = ['a-source.npy', 'a-target.npy'].map((name) => join(folder, name));
  expect((await manifestOf(convertPairs, { inputs: [folder], val })).rows).toEqual({
    train: 5,
    val: 2,
    test: 0,
  });
});

test('a lone graph file trains whatever its name, and what is not used is said', async () => {
  const edges = (count, step) => `source,target,label\n${lines(count, (i) => `n${i},n${i + step},0`)}`;
  const folder = folderOf({
    'cora_dev.csv': edges(20, 1),
    'held.csv': edges(3, 2),
    'timed.txt': lines(60, (i) => `${i % 7} ${(i % 5) + 1} ${1e9 + i}`),
  });
  const { rows, about } = await manifestOf(convertGraph, {
    inputs: [join(folder, 'cora_dev.csv')],
    test: [join(folder, 'held.csv')],
  });
  expect(rows).toEqual({ train: 18, val: 2, test: 3 });
  expect(about.notes.join()).toContain('not used: "label"');
  await expect(manifestOf(convertGraph, { inputs: [join(folder, 'timed.txt')] })).rejects.toThrow(
    'it is not clear which',
  );
});
