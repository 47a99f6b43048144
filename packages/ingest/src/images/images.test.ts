import { execFileSync } from 'node:child_process';
import { basename, join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { folderOf, scratch } from '#support/scratch.js';
import { zipSync } from 'fflate';
import sharp from 'sharp';
import { describe, expect, test } from 'vitest';
import { converted } from '../testing/examples.js';
import { convertImages } from './convert.js';
import { decodeImage, shapeOfImage } from './decode.js';
import { placeImages } from './folders.js';
import { readPictures } from './pictures.js';

const raw = (values, width, height, channels) =>
  sharp(Uint8Array.from(values), { raw: { width, height, channels } });
const plain = (background, width = 4, height = 4) =>
  sharp({ create: { width, height, channels: 3, background } });
const [RED, BLUE] = await Promise.all(['red', 'blue'].map((colour) => plain(colour).png().toBuffer()));

describe('decoding', () => {
  const GREYS = [0, 50, 100, 150, 200, 250];
  const grey = () => raw(GREYS, 3, 2, 1);
  const decoded = async (image, channels = 3) => [
    ...(await decodeImage(await image.toBuffer(), { width: 3, height: 2, channels })),
  ];

  test.each([
    ['grey', () => grey().toColourspace('b-w').png()],
    ['grey with alpha', () => grey().toColourspace('b-w').ensureAlpha().png()],
    ['16 bits', () => grey().toColourspace('grey16').png()],
    ['a palette', () => grey().png({ palette: true })],
    ['RGBA', () => grey().ensureAlpha().webp({ lossless: true })],
    [
      'a turn in EXIF',
      () => raw([100, 250, 50, 200, 0, 150], 2, 3, 1).withMetadata({ orientation: 6 }).png(),
    ],
  ])('an image with %s gives the same pixels', async (_, make) => {
    expect(await decoded(make(), 1)).toEqual(GREYS);
    expect(await decoded(make())).toEqual(GREYS.flatMap((value) => [value, value, value]));
  });

  test('transparency lies on white, and a shape is that of the upright image', async () => {
    expect(await decoded(raw(Array(24).fill(0), 3, 2, 4).png(), 1)).toEqual(Array(6).fill(255));
    const turned = await plain('red', 6, 2).withMetadata({ orientation: 8 }).jpeg().toBuffer();
    expect(await shapeOfImage(turned)).toEqual({ width: 2, height: 6, channels: 3 });
  });
});

test.each([
  [
    ['d'],
    ['d/set/cat/1', 'd/set/cat/old/2', 'd/set/cat/old/3', 'd/set/dog/4', 'd/cover'],
    'cat cat cat dog -',
  ],
  [['cat', 'dog'], ['cat/1', 'cat/2', 'cat/old/3', 'dog/4'], 'cat cat cat dog'],
  [['a.zip', 'b'], ['a.zip/cat/1', 'a.zip/dog/2', 'b/x/cat/3', 'b/x/dog/4'], 'cat dog cat dog'],
  [['d'], ['d/cat.zip/1', 'd/dog.tar.gz/2'], 'cat dog'],
  [['d/*/*'], ['d/cat/1', 'd/dog/2'], 'cat dog'],
  [['d'], ['d/car/1', 'd/train/2', 'd/test/3'], 'car train test'],
  [
    ['d'],
    ['d/Train/a/1', 'd/Train/b/2', 'd/valid/a/3', 'd/seg_test/seg_test/b/4', 'd/extra/5'],
    'a b val:a test:b -',
  ],
  [['d'], ['d/train/a/1', 'd/train/b/2', 'd/test/3'], 'a b -'],
])('from %j, the images %j are %s', (inputs, sources, expected) => {
  const placed = placeImages(sources, inputs, 'train');
  const named = sources
    .map((source) => placed.get(source))
    .map((at) => (at ? `${at.split}:${at.label}`.replace('train:', '') : '-'));
  expect(named.join(' ')).toBe(expected);
});

describe('class folders', async () => {
  const noise = await raw(
    Array.from({ length: 4096 }, (_, i) => (i * i) % 251),
    64,
    64,
    1,
  )
    .jpeg()
    .toBuffer();
  const files = {
    'red/a.PNG': RED,
    'red/b.png': RED,
    'red/cut.jpg': noise.subarray(0, noise.length >> 1),
    'red/empty.jpg': Buffer.alloc(0),
    'blue/c.JPEG': BLUE,
    'blue/d.png': await plain('blue', 9, 5).png().toBuffer(),
    'blue/page.jpg': Buffer.from('<html>'),
    'blue/notes.txt': Buffer.from('x'),
    'blue/.DS_Store': Buffer.from('x'),
  };
  const folder = folderOf(files);
  const tar = join(scratch(), 'set.tgz');
  execFileSync('tar', ['czf', tar, '-C', folder, '.']);

  test.each([
    ['a folder', folder],
    ['a zip', join(folderOf({ 'set.zip': zipSync(files) }), 'set.zip')],
    ['a tar', tar],
  ])('%s gives its images, and lists what cannot be read', async (_, input) => {
    const { train, encoding, skipped } = await converted(convertImages, {
      inputs: [input],
      valShare: 0,
      size: { width: 2, height: 1 },
    });
    expect(train.map(({ label, pixels }) => `${label} ${pixels}`).sort()).toEqual([
      ...Array(2).fill('blue 0,0,255,0,0,255'),
      ...Array(2).fill('red 255,0,0,255,0,0'),
    ]);
    expect(encoding).toMatchObject({
      classes: ['blue', 'red'],
      mean: [0.5, 0, 0.5],
      deviation: [0.5, 1, 0.5],
    });
    expect(skipped.map(({ source, reason }) => `${basename(source)} ${reason}`).sort()).toEqual([
      'cut.jpg corrupt',
      'empty.jpg empty',
      'notes.txt ignored',
      'page.jpg corrupt',
    ]);
  });

  test('the shape follows the images', async () => {
    const photo = await plain('grey', 300, 200).toColourspace('b-w').jpeg().toBuffer();
    const inputs = [folderOf({ 'a/1.jpg': photo, 'b/1.jpg': photo })];
    expect((await converted(convertImages, { inputs })).encoding).toMatchObject({
      width: 64,
      height: 43,
      channels: 1,
    });
  });

  test.each([
    [{ inputs: [folder], strict: true }, /page.jpg cannot be used \(corrupt\)/],
    [{ inputs: [join(folder, 'red')] }, /only the class "red".*a folder of its own/],
    [{ inputs: [join(folder, 'blue/page.jpg')] }, /No usable images.*page.jpg/],
    [{ inputs: [folder], size: { width: 9000, height: 9000 } }, /from 1 to 512/],
  ])('bad input %# is refused', (options, message) =>
    expect(converted(convertImages, options)).rejects.toThrow(message),
  );
});

describe('IDX files', () => {
  const idx = (axes, values) =>
    Buffer.from([0, 0, 8, axes.length, ...axes.flatMap((length) => [0, 0, 0, length]), ...values]);
  const images = (count) =>
    idx(
      [count, 1, 2],
      Array.from({ length: 2 * count }, (_, i) => (count === 10 ? 100 + i : i)),
    );
  const labels = (count) =>
    idx(
      [count],
      Array.from({ length: count }, (_, i) => [10, 2][i % 2]),
    );
  const files = {
    'train-images-idx3-ubyte.gz': gzipSync(images(10)),
    'train-images-idx3-ubyte': images(10),
    'train-labels-idx1-ubyte.gz': gzipSync(labels(10)),
    't10k-images-idx3-ubyte.gz': gzipSync(images(3)),
    't10k-labels-idx1-ubyte': labels(3),
  };
  const folder = folderOf(files);
  const at = (...names) => names.map((name) => join(folder, name));

  test.each([
    [{ inputs: [folder] }, [9, 1, 3]],
    [{ inputs: [join(folderOf({ 'set.zip': zipSync(files) }), 'set.zip')] }, [9, 1, 3]],
    [{ inputs: at('train-*'), test: at('t10k-*') }, [9, 1, 3]],
    [{ inputs: [folder], val: at('t10k-images-idx3-ubyte.gz') }, [10, 3, 0]],
    [
      {
        inputs: at('train-images-idx3-ubyte'),
        val: at('t10k-images-idx3-ubyte.gz', 't10k-labels-idx1-ubyte'),
      },
      [10, 3, 0],
    ],
  ])('way %# of naming them gives the right splits', async (options, sizes) => {
    const { train, val, test, encoding } = await converted(convertImages, options);
    expect([train, val, test].map(({ length }) => length)).toEqual(sizes);
    expect(encoding).toMatchObject({ classes: ['2', '10'], height: 1, width: 2, channels: 1 });
    expect([...val, ...test].at(-2)).toMatchObject({ label: '2', pixels: [2, 3] });
  });

  test('they are read for a model of another shape', async () => {
    const pictures = [];
    for await (const { pixels } of readPictures(at('t10k-*'), { height: 2, width: 2, channels: 3 }))
      pictures.push([...pixels].join(''));
    expect(pictures).toEqual(['000111000111', '222333222333', '444555444555']);
  });

  test.each([
    [images(4), undefined, /a-images-idx3-ubyte has no IDX file of labels/],
    [images(4), labels(3), /has 4 images, but .* has 3 labels/],
    [images(4).subarray(0, -3), labels(4), /cut short: it has 2 of its 4 records/],
    [Buffer.concat([images(4), Buffer.alloc(2)]), labels(4), /longer than the 4 records/],
    [gzipSync(images(4)).subarray(0, -9), labels(4), /cannot be unpacked/],
    [labels(4), labels(4), /an array of \[4\], not images/],
    [Buffer.from('<html>'), labels(4), /is not an IDX file/],
  ])('bad pair %# is refused', (pixels, classes, message) => {
    const inputs = [
      folderOf({ 'a-images-idx3-ubyte': pixels, ...(classes && { 'a-labels-idx1-ubyte': classes }) }),
    ];
    return expect(converted(convertImages, { inputs })).rejects.toThrow(message);
  });
});
