import { appendFileSync, readdirSync, readFileSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { folderOf } from '#support/scratch.js';
import { expect, test } from 'vitest';
import { placeSimulatedFiles } from './sample-files.js';

const place = (out, text, replace) =>
  placeSimulatedFiles(
    { out, replace },
    async (folder) => void folderOf({ 'a/first.csv': text, 'last.csv': text }, folder),
  );
const contentsOf = (out) => ['a/first.csv', 'last.csv'].map((name) => readFileSync(join(out, name), 'utf8'));

test('an earlier sample is replaced, but not a file of it that was edited since', async () => {
  const out = folderOf({ 'mine.csv': 'mine' });
  await place(out, 'one');
  await place(out, 'two');
  appendFileSync(join(out, 'last.csv'), ' and mine');
  utimesSync(join(out, 'last.csv'), 1000, 1000);
  await expect(place(out, 'three')).rejects.toThrow(/last\.csv is not as millrace sample left it.*--replace/);
  expect(contentsOf(out)).toEqual(['two', 'two and mine']);
  await place(out, 'three', true);
  expect([contentsOf(out), readdirSync(out)]).toEqual([
    ['three', 'three'],
    ['a', 'last.csv', 'mine.csv'],
  ]);
});

test('a copy of the same sample is no obstacle', async () => {
  const out = folderOf({ 'last.csv': 'one' });
  await place(out, 'one');
  expect(contentsOf(out)).toEqual(['one', 'one']);
});
