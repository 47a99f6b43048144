import { cpSync, readFileSync, rmSync, truncateSync } from 'node:fs';
import { basename, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { folderOf, scratch } from '#support/scratch.js';
import { openShards, randomFor } from '@millrace/core';
import sharp from 'sharp';
import { expect, test } from 'vitest';
import { featureAxisOf, pooled } from '../embedders/pooling.js';
import { converted } from '../testing/examples.js';
import { convertImages } from './convert.js';
import { trainingSample } from './scaling-probe.js';

const fixture = (name) => fileURLToPath(new URL(`../../fixtures/${name}`, import.meta.url));

/** Dark images of 2 x 2, whose class is their brightest channel. */
const pixelsOf = (i) => {
  const random = randomFor('pixels', i);
  return new Uint8Array(12).map((_, at) => random.below(30) + (at % 3 === i % 3 ? 50 : 0));
};
const png = (pixels) =>
  sharp(pixels, { raw: { width: 2, height: 2, channels: 3 } })
    .png()
    .toBuffer();
const files = await Promise.all(
  Array.from({ length: 48 }, async (_, i) => [`${'rgb'[i % 3]}/${i}.png`, await png(pixelsOf(i))]),
);
const photos = folderOf(Object.fromEntries(files));
const size = { width: 2, height: 2 };
const through = (model, backbone, options) =>
  converted(convertImages, {
    inputs: [photos],
    backbone: { model: fixture(model), ...backbone },
    ...options,
  });
const names = (rows) => rows.map(({ source }) => basename(source));

test('a map is averaged, and the split is that of the pixels', async () => {
  const { train, val, encoding } = await through(
    'pairs/means.onnx',
    { output: 'map', scaling: 'bytes', order: 'bgr' },
    { size },
  );
  const means = (i) =>
    [2, 1, 0].map((channel) => [0, 3, 6, 9].reduce((sum, at) => sum + pixelsOf(i)[at + channel], 0) / 4);
  expect(train.map(({ vector }) => vector)).toEqual(names(train).map((name) => means(parseInt(name))));
  expect(encoding.mean[0]).toBeCloseTo(
    train.reduce((sum, { vector }) => sum + Math.sqrt(vector[0]), 0) / 43,
    5,
  );
  expect(names(val)).toEqual(names((await converted(convertImages, { inputs: [photos] })).val));
});

test('features that come last are pooled too', () => {
  const shapes = [
    [1, 7, 7, 64],
    [1, 64, 7, 7],
    [1, 64, 4, 8],
    [1, 197, 768],
  ];
  expect(shapes.map((dims) => featureAxisOf(dims, true))).toEqual([3, 1, 1, 2]);
  expect([...pooled(Float32Array.of(1, 2, 3, 4, 5, 6, 7, 8), [2, 2, 2], 2)]).toEqual([2, 3, 6, 7]);
});

test("the probe finds the scaling that a backbone needs, and keeps ImageNet's where none is better", async () => {
  const fussy = await through('backbones/caffe.onnx');
  expect(fussy.encoding.backbone.scaling).toEqual({
    order: 'bgr',
    top: 255,
    mean: [104, 117, 123],
    std: [1],
  });
  expect(fussy.notes[1]).toMatch(/"caffe" was chosen .* on 29 training images\./);
  expect((await through('pairs/pixels.onnx')).notes[1]).toContain('"imagenet" was chosen');
  expect((await through('backbones/caffe.onnx', {}, { valShare: 0.8 })).notes[1]).toContain(
    '"imagenet" is assumed',
  );
});

test('the probe sees no image that validation takes', async () => {
  const { val } = await converted(convertImages, { inputs: [photos], seed: 3, valShare: 0.25 });
  const entries = files
    .slice(0, 36)
    .map(([source], i) => ({ row: { source, label: source[0], value: pixelsOf(i) } }));
  const steps = trainingSample([{ entries }], { seed: 3, val_share: 0.25 });
  await steps.next();
  const seen = names((await steps.next()).value);
  expect([seen.length, seen.filter((name) => names(val).includes(name))]).toEqual([16, []]);
});

test('with added images, the others are taken over, and the set is that of a new folder', async () => {
  const [out, some] = [scratch(), folderOf(Object.fromEntries(files.slice(0, 30)))];
  const more = folderOf(Object.fromEntries(files.slice(30)));
  const convert = (inputs, out) => through('backbones/caffe.onnx', { scaling: 'caffe' }, { inputs, out });
  await convert([some], out);
  expect(await convert([some, more], out)).toEqual({ ...(await convert([some, more])), reused: 30 });
});

test("a classifier's logits are taken, and the set keeps a whole backbone that can be given again", async () => {
  const { notes, encoding } = await through('backbones/softmax.onnx', { scaling: 'unit' });
  expect([notes[1], encoding.backbone.input.batch]).toEqual([
    expect.stringContaining('"f", from before its softmax'),
    1,
  ]);
  const out = scratch();
  const first = await through(
    'backbones/map.onnx',
    { scaling: 'unit' },
    { out, size: { width: 8, height: 8 } },
  );
  const model = join(
    folderOf({ 'kept.onnx': await (await openShards(out)).asset('backbone.onnx') }),
    'kept.onnx',
  );
  expect(await through('', { model, scaling: 'unit' }, { size: { width: 8, height: 8 } })).toEqual(first);
});

test('mistakes are named', async () => {
  const folder = scratch();
  cpSync(fixture('backbones'), folder, { recursive: true });
  const model = join(folder, 'map.onnx');
  truncateSync(join(folder, 'map.data'), 100);
  await expect(through('', { model })).rejects.toThrow('map.data is cut short');
  rmSync(join(folder, 'map.data'));
  await expect(through('', { model })).rejects.toThrow('map.data, which is missing');
  truncateSync(model, readFileSync(model).length >> 1);
  await expect(through('', { model })).rejects.toThrow('is not an ONNX model, or is cut short');
  await expect(through('absent.onnx')).rejects.toThrow('no such file');
  await expect(through('backbones/map.onnx', { output: 'z' })).rejects.toThrow('Its outputs are logits');
  await expect(through('backbones/softmax.onnx', {}, { size })).rejects.toThrow('Leave out --size');
  await expect(through('pairs/logarithm.onnx', { scaling: 'signed' })).rejects.toThrow('NaN or infinity');
});
