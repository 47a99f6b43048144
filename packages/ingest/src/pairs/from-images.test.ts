// The embedders here hand back their input, so a vector shows exactly what its embedder was given.
import { readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { zipSync } from 'fflate';
import { folderOf } from '#support/scratch.js';
import sharp from 'sharp';
import { expect, test } from 'vitest';
import { converted, fixture, refused } from '../testing/pairs.js';
import * as jitter from './jitter.js';
import { parseEmbedderOptions } from '../embedders/preprocessing.js';

/** [2 high, 4 wide, RGB] */
const PIXELS = Array.from({ length: 24 }, (_, i) => 10 * i + 5);
const picture = (pixels = PIXELS) =>
  sharp(Uint8Array.from(pixels), { raw: { width: 4, height: 2, channels: 3 } });
const one = folderOf({ 'a.png': await picture().png().toBuffer() });
const plane = (channel) => PIXELS.filter((_, i) => i % 3 === channel);
const scaled = (values, mean, std) => values.map((value) => expect.closeTo((value - mean) / std, 4));

const embedder = (name, options) => ({ model: fixture(`${name}.onnx`), ...options });
const through = (source, target = embedder('channels-last')) => ({ embedders: { source, target } });

test.each([
  [{}, [0, 1, 2].flatMap((channel) => scaled(plane(channel), 127.5, 127.5))],
  [{ scaling: 'unit', order: 'bgr' }, [2, 1, 0].flatMap((channel) => scaled(plane(channel), 0, 255))],
  [{ scaling: 'caffe' }, [104, 117, 123].flatMap((mean, i) => scaled(plane(2 - i), mean, 1))],
  [{ mean: [1, 2, 3], std: [2] }, [1, 2, 3].flatMap((mean, i) => scaled(plane(i), mean, 2))],
  [
    { scaling: 'imagenet', size: [4, 2] },
    [
      [0.485, 0.229],
      [0.456, 0.224],
      [0.406, 0.225],
    ].flatMap(([mean, std], i) => scaled(plane(i), 255 * mean, 255 * std)),
  ],
])('each embedder gets its own layout and scaling: %j', async (options, source) => {
  const { train } = await converted([one], through(embedder('pixels', options)));
  expect(train).toEqual([{ source, target: PIXELS, origin: join(one, 'a.png'), index: 0 }]);
});

test('a grey float16 embedder gets the luma, and one of open size gets 112 or what is asked', async () => {
  const { train, manifest } = await converted(
    [one],
    through(embedder('half-grey', { scaling: 'bytes' }), embedder('means')),
  );
  expect(train[0].source).toEqual(plane(0).map((red) => expect.closeTo(red + 5.87 + 2.28, 0)));
  expect(manifest.about.preprocessing.target).toMatchObject({ height: 112, width: 112 });
  const sized = await converted(
    [one],
    through(embedder('needs-2x2', { size: [2] }), embedder('means', { size: [5, 9] })),
  );
  expect(sized.manifest.about).toMatchObject({
    widths: { source: 12, target: 3 },
    preprocessing: { target: { width: 5, height: 9 } },
  });
});

test('grey, RGBA, rotated and upper-case images are ordinary, and the rest is skipped and listed', async () => {
  const jpeg = await picture().resize(64).jpeg().toBuffer();
  const turned = await picture().rotate(270).png().toBuffer();
  const files = {
    'grey.png': await picture(Array(24).fill(90)).toColourspace('b-w').png().toBuffer(),
    'in/ALPHA.PNG': await picture().ensureAlpha().png().toBuffer(),
    'turned.png': await sharp(turned).withMetadata({ orientation: 6 }).png().toBuffer(),
    'twice.png': await picture().ensureAlpha().png().toBuffer(),
    'cut.jpg': jpeg.subarray(0, 100),
    'empty.jpg': new Uint8Array(),
    'notes.txt': Buffer.from('no image'),
  };
  for (const input of [folderOf(files), join(folderOf({ 'all.zip': zipSync(files) }), 'all.zip')]) {
    const { train, manifest } = await converted([input], through(embedder('pixels')));
    expect(train.map(({ origin, target }) => [basename(origin), target])).toEqual([
      ['grey.png', Array(24).fill(90)],
      ['ALPHA.PNG', PIXELS],
      ['turned.png', PIXELS],
    ]);
    expect(manifest.skipped).toEqual({ duplicate: 1, corrupt: 1, empty: 1, unrelated: 1 });
    expect(await refused([input], { ...through(embedder('pixels')), strict: true })).toContain('cut.jpg');
  }
});

test('jittered copies are for training only, the same for both embedders, and repeatable', async () => {
  const images = await Promise.all(
    Array.from({ length: 11 }, async (_, i) => [
      `${i}.png`,
      await picture(PIXELS.map((value) => value + i))
        .png()
        .toBuffer(),
    ]),
  );
  const inputs = [folderOf(Object.fromEntries(images))];
  const options = { ...through(embedder('pixels', { scaling: 'bytes' })), jitter: 2, valShare: 0.3 };
  const { train, val } = await converted(inputs, { ...options, threads: 1 });
  expect(val.map(({ index }) => index)).toEqual(val.map(() => 0));
  expect([train.length / 3 + val.length, new Set(train.map(({ origin }) => origin)).size]).toEqual([
    11,
    train.length / 3,
  ]);
  expect(new Set(train.map(({ source }) => source.join())).size).toBe(train.length);
  for (const { source, target } of train) {
    expect(target.filter((_, i) => i % 3 === 1)).toEqual(
      source.slice(8, 16).map((value) => expect.closeTo(value, -0.01)),
    );
  }
  expect((await converted(inputs, { ...options, threads: 3 })).train).toEqual(train);
});

const pillow = JSON.parse(readFileSync(fixture('jitter.json'), 'utf8'));
test.each(pillow.cases)("%s by %f is Pillow's or colorsys's", (name, amount, expected) => {
  const pixels = Float32Array.from(pillow.pixels);
  jitter[name](amount)(pixels);
  // Pillow rounds its grey and cuts off its result's fraction.
  expect(Math.max(...pixels.map((value, i) => Math.abs(value - expected[i])))).toBeLessThan(
    name === 'hue' ? 0.001 : 1.2,
  );
});

test.each([
  ['not-images', {}, 'its input "x" is float32 [1, 512], and must be [batch, channels'],
  ['two-inputs', {}, 'its inputs are x, z'],
  ['pixels', { size: [112] }, '[1, 3, 2, 4], so it cannot take images 112 wide and 112 high'],
  [
    'needs-2x2',
    {},
    'fails on an input of [1, 3, 112, 112]. Give the size that it was made for with --source-size',
  ],
  ['means', { output: 'map' }, 'its output "map" is float32 [1, 3, 112, 112], not one vector'],
  ['means', { output: 'other' }, 'has no output "other". Its outputs are y, map'],
  ['half-grey', { scaling: 'imagenet' }, 'with one channel, but the scaling has three'],
  ['channels-last', { scaling: 'signed' }, 'cannot hold scaled pixels'],
  ['logarithm', {}, 'gives NaN or infinity for'],
  ['absent', {}, 'there is no such source embedder'],
])('the embedder %s with %j is refused by name', async (name, options, cause) => {
  const message = await refused([one], through(embedder(name, options)));
  expect([message.includes(`${name}.onnx`), message]).toEqual([true, expect.stringContaining(cause)]);
});

test('other mistakes are named with the way out', async () => {
  expect(await refused([one], through({ model: 'arcface.pt' }))).toMatch(
    /arcface.pt is a TorchScript[^]*torch.onnx.export/,
  );
  expect(await refused([one], through({ model: fixture('float32.npy') }))).toContain(
    'cannot be loaded as an ONNX model',
  );
  expect(await refused([one], through(embedder('pixels', { mean: [0.5] })))).toContain(
    '--source-scaling unit',
  );
  expect(await refused([fixture('both.parquet')], { jitter: 1 })).toContain('needs --source-model');
});

test('options are read as people type them', () => {
  const parsed = (options) => parseEmbedderOptions({ model: 'a', ...options }, (key) => `--${key}`);
  expect(parsed({ size: '128 X 256', order: 'BGR', mean: '(104, 117, 123)', std: 58 })).toEqual({
    model: 'a',
    size: [128, 256],
    order: 'bgr',
    mean: [104, 117, 123],
    std: [58],
  });
  expect(() => parsed({ mean: '0,5' })).toThrow('--mean cannot be 0,5: expected one number or three');
  expect(() => parsed({ std: '0' })).toThrow('above 0');
  expect(() => parsed({ size: '99999' })).toThrow('up to 4096');
  expect(() => parsed({ scaling: 'torch' })).toThrow('signed, unit, bytes, imagenet, caffe');
});
