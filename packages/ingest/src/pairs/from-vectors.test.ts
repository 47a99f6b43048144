import { readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { folderOf, scratch } from '#support/scratch.js';
import { openShards, UserError } from '@millrace/core';
import fc from 'fast-check';
import { zipSync } from 'fflate';
import { lastValueFrom } from 'rxjs';
import { describe, expect, test } from 'vitest';
import { converted, fixture, npy, refused } from '../testing/pairs.js';
import { npyHeader } from './npy.js';
import { samplePairs } from './sample.js';
import { openVectors } from './vector-file.js';

const ROWS = Array.from({ length: 5 }, (_, row) => [3 * row - 4, 3 * row - 3, 3 * row - 2]);
const pairsOf = (rows) => rows.map(({ source, target }) => [...source, ...target]);
const good = fixture('float32.npy');

async function blocksOf(path, count) {
  const blocks = [];
  for await (const block of (await openVectors({ path, name: path }, { side: 'source' })).blocks(count))
    blocks.push([...block]);
  return blocks;
}

describe('formats', () => {
  test.each([
    ...['float16', 'float32', 'float64', 'int8', 'int64', 'big-endian', 'fortran', 'stacked'].map(
      (name) => `${name}.npy`,
    ),
    ...['lists', 'both', 'columns'].map((name) => `${name}.parquet`),
  ])('%s gives the same rows, in blocks that cut across its own', async (name) => {
    expect(await blocksOf(fixture(name), 2)).toEqual(
      [0, 2, 4].map((first) => ROWS.slice(first, first + 2).flat()),
    );
  });

  test('one Parquet file can hold both sides, under their own names or others', async () => {
    const both = await converted([fixture('both.parquet')]);
    expect(both.train[1]).toMatchObject({ source: ROWS[1], target: [1, 0], index: 1 });
    expect(both.manifest.about.widths).toEqual({ source: 3, target: 2 });
    const named = await converted([fixture('unnamed.parquet')], { columns: { source: 'b', target: 'a' } });
    expect(pairsOf(named.train)[0]).toEqual([4, 3, 2, -4, -3, -2]);
  });

  test.each([
    ['objects.npy', 'holds Python objects'],
    ['cube.npy', 'has the shape (2, 2, 2)'],
    ['huge.npy', 'value 1 of row 2 (counting from 0) is infinite, or too large for float32'],
    ['unnamed.parquet', 'choose the vectors with --source-column. Its lists of numbers are a, b'],
    ['ragged.parquet', 'row 2 (counting from 0) has 1 values, and the first has 2'],
    ['null-row.parquet', 'row 1 (counting from 0) has no vector'],
    ['null-value.parquet', 'value 1 of row 1 (counting from 0) is NaN or missing'],
    ['pixels.onnx', 'is not a .npy, .npz, Parquet'],
  ])('%s is refused by name: %s', async (name, cause) => {
    const message = await refused([fixture(name), fixture(name)]);
    expect([message.includes(name), message]).toEqual([true, expect.stringContaining(cause)]);
  });

  test.each([
    ['is empty', ''],
    ['is cut short: 3 bytes', npy(ROWS).subarray(0, -3)],
    ['header cannot be read', npy(ROWS).subarray(0, 40)],
    ['bytes after its 5 rows', Buffer.concat([npy(ROWS), npy(ROWS)])],
    ['has 0 rows', npyHeader([0, 3])],
    ['more than the limit of 65536', npyHeader([1, 1e9])],
    ['is compressed', gzipSync(npy(ROWS))],
    ['is a zip', zipSync({ 'arr_0.npy': npy(ROWS) })],
    ['cannot be read as Parquet', readFileSync(fixture('lists.parquet')).subarray(0, 300)],
  ])('a file is refused with "%s"', async (cause, content) => {
    expect(await refused([good, join(folderOf({ 'b.npy': content }), 'b.npy')])).toMatch(
      new RegExp(`b\\.npy .*${cause}`),
    );
  });

  test.each([
    ['float32.npy', 150],
    ['lists.parquet', 12],
  ])('a changed byte in %s gives rows or a clear error', async (name, numRuns) => {
    const bytes = readFileSync(fixture(name));
    const check = async (at, byte) => {
      const path = join(folderOf({ [name]: bytes.with(at % bytes.length, byte) }), name);
      await blocksOf(path, 2).catch((error) => expect(error).toBeInstanceOf(UserError));
    };
    await fc.assert(fc.asyncProperty(fc.nat(1e6), fc.nat(255), check), { seed: 1, numRuns });
    expect((await blocksOf(fixture(name), 5))[0]).toEqual(ROWS.flat());
  });
});

describe('matching files', () => {
  const files = {
    'train-source.npy': npy([[1]]),
    'train-target.npy': npy([[2, 3]]),
    'val/Source.NPY': npy([[4]]),
    'val/Target.NPY': npy([[5, 6]]),
    'targets_test.npy': npy([[8, 9]]),
    'sources_test.npy': npy([[7]]),
  };
  const folder = join(
    folderOf(Object.fromEntries(Object.entries(files).map(([name, file]) => [`test/source/${name}`, file]))),
    'test/source',
  );
  const inFolder = (...names) => names.map((name) => join(folder, name));
  const splitsOf = ({ train, val, test }) => [train, val, test].map(pairsOf);

  test.each([
    ['a folder', [folder]],
    ['a pattern', inFolder('**/*')],
    ["a shell's sorted list", inFolder(...Object.keys(files).sort())],
    ['an archive', [join(folderOf({ 'all.zip': zipSync(files) }), 'all.zip')]],
  ])('%s is matched and split by the names inside it', async (_, inputs) => {
    expect(splitsOf(await converted(inputs, { valShare: 0.5 }))).toEqual([
      [[1, 2, 3]],
      [[4, 5, 6]],
      [[7, 8, 9]],
    ]);
  });

  test('validation files that are named twice are read once', async () => {
    const { manifest } = await converted([folder], { val: inFolder('val/Source.NPY', 'val/Target.NPY') });
    expect(manifest.rows).toEqual({ train: 1, val: 1, test: 1 });
  });

  test('two files go in the order given, whatever their names, also into the same folder', async () => {
    const [out, inputs] = [scratch(), inFolder('val/Source.NPY', 'val/Target.NPY')];
    expect(pairsOf((await converted(inputs, { out })).train)).toEqual([[4, 5, 6]]);
    expect((await converted(inputs, { out })).converted).toBe(0);
    expect(pairsOf((await converted(inputs.toReversed(), { out })).train)).toEqual([[5, 6, 4]]);
  });

  test('other files in a folder are listed as skipped', async () => {
    const { manifest } = await converted([
      folderOf({ 'source.npy': npy(ROWS), 'target.npy': npy(ROWS), README: 'x' }),
    ]);
    expect([manifest.rows.train, manifest.skipped]).toEqual([5, { unrelated: 1 }]);
  });

  test.each([
    [/float32.npy has 5 vectors and .*train-target.npy has 1\./, [good, ...inFolder('train-target.npy')]],
    [/float32.npy has no second file/, [good]],
    [/a.npy: its name does not say/, [folderOf({ 'a.npy': npy(ROWS), 'b.npy': npy(ROWS) })]],
    [/1-source.npy has no target file/, [folderOf({ '1-source.npy': npy(ROWS), '2-target.npy': npy(ROWS) })]],
    [/no .npy, .* file in .*--source-model/, [folderOf({ 'a.JPG': 'x' })]],
    [
      /source vectors of width 1, and .* of width 3/,
      [good, good, ...inFolder('train-source.npy', 'train-target.npy')],
    ],
  ])('%s', async (message, inputs) => expect(await refused(inputs)).toMatch(message));

  test('a NaN in the last row leaves the earlier set as it was', async () => {
    const out = scratch();
    const { manifest } = await converted([good, good], { out });
    const broken = join(folderOf({ 'b.npy': npy(ROWS.with(4, [0, 0, NaN])) }), 'b.npy');
    expect(await refused([good, broken], { out })).toMatch(/b.npy: value 2 of row 4 .* is NaN/);
    const shards = await openShards(out);
    await shards.verify();
    expect(shards.manifest).toEqual(JSON.parse(JSON.stringify(manifest)));
  });
});

test('a share is set aside by content and seed, and rows keep their partners across blocks and files', async () => {
  const rows = Array.from({ length: 3000 }, (_, i) => [i % 1000]);
  const wide = rows.map(([value], i) => Array(400).fill(value + i));
  const inputs = [folderOf({ 'source.npy': npy(rows), 'target.npy': npy(wide) })];
  const { train, val } = await converted(inputs, { valShare: 0.2 });
  expect(train.length + val.length).toBe(3000);
  expect([...train, ...val].filter(({ source, target, index }) => target[399] !== source[0] + index)).toEqual(
    [],
  );
  expect(val.length / 3000).toBeCloseTo(0.2, 1);
  const heldOut = new Set(val.map(({ source }) => source[0]));
  expect(train.filter(({ source }) => heldOut.has(source[0]))).toEqual([]);
  const narrow = join(inputs[0], 'source.npy');
  const indices = async (seed) =>
    (await converted([narrow, narrow], { valShare: 0.2, seed })).val.map(({ index }) => index);
  expect(await indices(0)).toEqual(val.map(({ index }) => index));
  expect(await indices(1)).not.toEqual(await indices(0));
});

test('the sample is labelled as simulated, and two pairs fill both splits', async () => {
  const out = scratch();
  await lastValueFrom(samplePairs({ out, count: 2, width: 7 }));
  const { train, val } = await converted([out], { valShare: 0.01 });
  expect([train.length, val.length, val[0].target.length, basename(val[0].origin)]).toEqual([
    1,
    1,
    7,
    'simulated-source.npy',
  ]);
});
