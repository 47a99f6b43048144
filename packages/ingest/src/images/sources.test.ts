// Where images get their classes from, which formats are read, and what becomes of copies.
import { basename, join } from 'node:path';
import { folderOf, scratch } from '#support/scratch.js';
import { encodeParquet } from '@millrace/core/internal';
import { Binary, Field, Int32, RecordBatch, Schema, Struct, Table, vectorFromArray } from 'apache-arrow';
import { zipSync } from 'fflate';
import sharp from 'sharp';
import { describe, expect, test } from 'vitest';
import { tarOf } from '../testing/archives.js';
import { converted } from '../testing/examples.js';
import { convertImages, requireRoom } from './convert.js';
import { decodeImage } from './decode.js';
import { readPictures } from './pictures.js';

const grey = (value) =>
  sharp(Uint8Array.of(value, value), { raw: { width: 2, height: 1, channels: 1 } }).toColourspace('b-w');
const PNG = await Promise.all(Array.from({ length: 40 }, (_, i) => grey(i).png().toBuffer()));
/** Each of the names gets the next shade of grey. */
const pictures = (names) => Object.fromEntries(names.split(' ').map((name, i) => [`${name}.png`, PNG[i]]));
const convert = (files, options) =>
  converted(convertImages, { inputs: [folderOf(files)], valShare: 0, ...options });
const placesOf = (result) =>
  ['train', 'val', 'test']
    .flatMap((split) => result[split].map(({ pixels, label }) => `${pixels[0]}:${split}:${label}`))
    .sort()
    .join(' ');

describe('a table of classes', () => {
  const CAT_DOG = '0:train:cat 1:train:dog';
  test.each([
    [
      'beside train/ and test/, whose images have the same names',
      {
        ...pictures('train/0 train/1 test/0 test/1'),
        'trainLabels.csv': 'id,label\n0,cat\n1,dog\n',
        'sampleSubmission.csv': 'id,label\n0,cat\n1,cat\n',
        'test.csv': 'id\n0\n1\n',
      },
      CAT_DOG,
    ],
    [
      'for folders that only store',
      {
        ...pictures('images_part_1/a images_part_1/b images_part_2/c images_part_2/d'),
        'metadata.csv': 'image_id,dx\na,mole\nb,spot\nc,mole.\nd,mole\n',
      },
      '0:train:mole 1:train:spot 2:train:mole 3:train:mole',
    ],
    [
      'with paths, an index and more columns',
      { ...pictures('x/a x/b'), 'l.csv': ',size,file,Class\n0,5,x\\a.png,cat\n1,6,x/b.png,dog\n' },
      CAT_DOG,
    ],
    [
      'in each split’s folder',
      {
        ...pictures('train/a train/b val/a'),
        'train/metadata.csv': 'file_name,label\na.png,cat\nb.png,dog\n',
        'val/metadata.csv': 'file_name,label\na.png,dog\n',
      },
      `${CAT_DOG} 2:val:dog`,
    ],
    [
      'for each split of one folder',
      {
        ...pictures('all/a all/b all/c'),
        'train.csv': 'image,label\na,cat\nb,dog\nc,dog\n',
        'test.csv': 'image,label\nc,dog\n',
      },
      `${CAT_DOG} 2:test:dog`,
    ],
    [
      'that agrees with the folders',
      { ...pictures('cat/a dog/b'), 'l.csv': 'file,label\na,0\nb,1\n' },
      CAT_DOG,
    ],
    [
      'that is about something else',
      { ...pictures('cat/a dog/b'), 'l.csv': 'file,width,by\na,2,Ann\nb,2,Ann\n', 'm.csv': '"' },
      CAT_DOG,
    ],
  ])('%s', async (_, files, expected) => expect(placesOf(await convert(files))).toBe(expected));

  test('is read from an archive, and in the encoding that is named', async () => {
    const files = {
      ...pictures('a b c'),
      'l.csv': Buffer.from('file,label\na,café\nb,thé\nz,thé\n', 'latin1'),
    };
    await expect(convert(files)).rejects.toThrow(/l.csv .*--encoding/);
    const result = await convert({ 'set.zip': zipSync(files) }, { encoding: 'latin1' });
    expect(placesOf(result)).toBe('0:train:café 1:train:thé');
    expect(result.skipped.map(({ source, reason }) => `${basename(source)} ${reason}`)).toEqual([
      'c.png unlabelled',
    ]);
    expect(result.notes.join()).toContain(
      'in "file", and their classes in "label". Rows whose image is not there: 1.',
    );
  });

  test('needs a flag where the files leave it open', async () => {
    const wide = { ...pictures('a b'), 'l.csv': 'file,dx,sex\na,mole,f\nb,spot,m\n' };
    await expect(convert(wide)).rejects.toThrow(/l.csv lists the images. Say with --label/);
    expect(placesOf(await convert(wide, { label: 'dx' }))).toBe('0:train:mole 1:train:spot');
    const rival = { ...pictures('x/a x/b y/c'), 'l.csv': 'file,label\na,cat\nb,dog\nc,cat\n' };
    await expect(convert(rival)).rejects.toThrow(/--label "label" .* --class-folders/);
    expect(placesOf(await convert(rival, { label: 'label' }))).toBe('0:train:cat 1:train:dog 2:train:cat');
    expect(placesOf(await convert(rival, { classFolders: true }))).toBe('0:train:x 1:train:x 2:train:y');
  });

  test.each([
    [pictures('train/a test/b'), /"test", "train", which seem to be splits|"train", "test", which/],
    [
      { ...pictures('a b'), 'l.csv': 'file,label\na,cat\nb,dog\na,dog\n' },
      /line 4: "a" has the classes "cat" and "dog"/,
    ],
    [
      { ...pictures('part1/a part2/a part2/b'), 'l.csv': 'file,label\na,cat\nb,dog\n' },
      /line 2: "a" could be .*part1.* or .*part2/,
    ],
    [pictures('images_part_1/a images_part_2/b'), /splits or parts, not classes.*--class-folders/],
  ])('is refused with its cause: %#', (files, message) => expect(convert(files)).rejects.toThrow(message));
});

describe('formats', () => {
  /** An uncompressed TIFF of one row of float32. */
  function floatTiff(values) {
    const tags = [
      [256, values.length],
      [257, 1],
      [258, 32],
      [259, 1],
      [262, 1],
      [273, 8],
      [277, 1],
      [278, 1],
      [279, 4 * values.length],
      [339, 3],
    ];
    const words = (...all) => Buffer.from(Uint16Array.from(all).buffer);
    return Buffer.concat([
      words(0x4949, 42, 8 + 4 * values.length, 0),
      Buffer.from(Float32Array.from(values).buffer),
      words(tags.length, ...tags.flatMap(([tag, value]) => [tag, 3, 1, 0, value, 0]), 0, 0),
    ]);
  }
  const decoded = async (values, channels = 1) => [
    ...(await decodeImage(floatTiff(values), { width: values.length, height: 1, channels })),
  ];

  test('a float TIFF reaches to 1 or to 255, and any other range is refused', async () => {
    expect(await decoded([0, 0.2, 0.6, 1.01])).toEqual([0, 51, 153, 255]);
    expect(await decoded([0.2], 3)).toEqual([51, 51, 51]);
    expect(await decoded([0, 1, 200])).toEqual([0, 1, 200]);
    await expect(decoded([-1000, 3000])).rejects.toThrow('its pixels run from -1000 to 3000');
  });

  test.each([
    ['a/1.bmp', `BM6\x03${'\0'.repeat(60)}`, 'is a BMP image'],
    ['a/1.pgm', 'P5\n1 1\n255\n\x10', 'is a Netpbm (PGM'],
    ['data_batch_1.bin', '\0'.repeat(3073), "is in CIFAR's own format"],
  ])('%s is refused by the name of its format', (name, content, cause) =>
    expect(convert({ [name]: content })).rejects.toThrow(cause),
  );

  test("Hugging Face's Parquet gives its images, class names and splits", async () => {
    function parquet(rows) {
      const image = vectorFromArray(
        rows.map(([shade]) => ({ bytes: PNG[shade] })),
        new Struct([new Field('bytes', new Binary(), true)]),
      );
      const [{ schema, data }] = new Table({
        image,
        label: vectorFromArray(
          rows.map(([, label]) => label),
          new Int32(),
        ),
      }).batches;
      const about = JSON.stringify({
        info: { features: { image: { _type: 'Image' }, label: { names: ['cat', 'dog'] } } },
      });
      return encodeParquet(
        [new RecordBatch(new Schema(schema.fields, new Map([['huggingface', about]])), data)],
        2,
      ).bytes;
    }
    const folder = folderOf({
      'data/train-00000-of-00001.parquet': parquet([
        [0, 0],
        [1, 1],
        [2, -1],
        [3, 1],
      ]),
      'data/test-00000-of-00001.parquet': parquet([[3, 1]]),
    });
    const result = await converted(convertImages, { inputs: [folder], valShare: 0 });
    expect(placesOf(result)).toBe('0:train:cat 1:train:dog 3:test:dog');
    expect(result.skipped.map(({ reason }) => reason)).toEqual(['unlabelled', 'duplicate']);
    const shades = [];
    for await (const { pixels } of readPictures([join(folder, 'data/train-*')], {
      width: 1,
      height: 1,
      channels: 1,
    }))
      shades.push(...pixels);
    expect(shades).toEqual([0, 1, 2, 3]);
  });
});

test('folders that spell a class in two ways are one class, unless the case is the meaning', async () => {
  const result = await convert(pictures('train/Cat/1 train/Cat/2 train/A/3 train/a/4 test/cat/5'));
  expect(placesOf(result)).toBe('0:train:Cat 1:train:Cat 2:train:A 3:train:a 4:test:Cat');
});

test('an archive that is cut short is refused, unless the part that is left is accepted', async () => {
  const tar = await tarOf(
    Object.fromEntries(PNG.map((png, i) => [`${'abcd'[Math.floor(i / 10)]}/${i}.png`, png])),
  );
  const files = { 'set.tar': tar.subarray(0, 20 * 1024 + 100) };
  await expect(convert(files)).rejects.toThrow(/set.tar .*after 20 files.*--accept-damaged/);
  const { train, encoding, skipped } = await convert(files, { acceptDamaged: true });
  expect([train.length, encoding.classes, skipped.map(({ reason }) => reason)]).toEqual([
    20,
    ['a', 'b'],
    ['damaged'],
  ]);
});

test('images that the disk has no room for are refused', () => {
  const shape = { height: 512, width: 512, channels: 3 };
  expect(() => requireRoom(1e10, shape, scratch())).toThrow(/need 7864320.0 GB .*--size/);
  expect(() => requireRoom(1, shape, scratch())).not.toThrow();
});

test('copies stay in one split and none is lost, whatever their names and formats', async () => {
  const files = {};
  for (const [i, png] of PNG.entries()) {
    files[`${'ab'[i % 2]}/${i}.png`] = files[`${'ab'[i % 2]}/copy of ${i}.png`] = png;
    files[`${'ab'[i % 2]}/more/${i}.tif`] = await grey(i).tiff({ compression: 'none' }).toBuffer();
  }
  const { train, val } = await convert(files, { valShare: 0.1 });
  const heldOut = new Set(val.map(({ pixels }) => pixels[0]));
  expect([train.length, val.length, heldOut.size]).toEqual([108, 12, 4]);
});
