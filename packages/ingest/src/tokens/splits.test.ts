import { join } from 'node:path';
import { folderOf } from '#support/scratch.js';
import { randomFor } from '@millrace/core';
import { asBuffer } from '@millrace/core/internal';
import { lastValueFrom } from 'rxjs';
import { describe, expect, test } from 'vitest';
import { expectSplitsToFollowContent } from '../testing/split-property.js';
import { convertedTokens, idsIn, story, textIn } from '../testing/tokens.js';
import { convertTokens } from '../index.js';

const range = (count) => [...Array(count).keys()];
const jsonLines = (texts) => texts.map((text) => `${JSON.stringify({ text })}\n`).join('');
const numbersIn = (text) => Array.from(text.matchAll(/#(\d+)/g), ([, id]) => Number(id));
const shareOf = ({ rows }) => rows.val / (rows.train + rows.val);

describe('text', () => {
  test('splits follow content', () => {
    function fileOf(ids, random) {
      const texts = ids.map((id) => story(id));
      return [
        { ending: '.jsonl', bytes: jsonLines(texts) },
        {
          ending: '.json',
          bytes: JSON.stringify(
            texts.map((text) => ({ text })),
            null,
            2,
          ),
        },
        { ending: '.csv', bytes: `text,n\r\n${texts.map((text) => `${text},1\r\n`).join('')}` },
        { ending: '.txt', bytes: `${texts.join('\n<|endoftext|>\n')}\n` },
      ][random.below(4)];
    }
    const contentsIn = async (shards, split) => numbersIn(await textIn(shards, split));
    const convert = (options) => lastValueFrom(convertTokens({ ...options, threads: 1 }));
    return expectSplitsToFollowContent({ fileOf, convert, contentsIn, mostInFile: 5 }, 1);
  });

  test('a folder of stories gives about the share, in whole stories that follow the seed', async () => {
    const files = Object.fromEntries(range(200).map((id) => [`${id}.txt`, story(id, 20 + id)]));
    const [first, other] = [
      await convertedTokens(files),
      await convertedTokens(files, { seed: 1, valShare: 0.3 }),
    ];
    expect(Math.abs(shareOf(first) - 0.1)).toBeLessThan(0.034);
    expect(Math.abs(shareOf(other) - 0.3)).toBeLessThan(0.1);
    expect(first.val).toBe(
      numbersIn(first.val)
        .map((id) => files[`${id}.txt`])
        .join(''),
    );
    expect(numbersIn(other.val)).not.toEqual(expect.arrayContaining(numbersIn(first.val)));
  });

  test('a large file beside a small one gives its end, and its copy gives the same', async () => {
    const [large, small] = [story(1, 30_000), story(2, 150)];
    const { train, val } = await convertedTokens({ 'a.txt': large, 'b.txt': large, 'notes.txt': small });
    const cut = Math.floor(0.9 * large.length);
    expect(val === large.slice(cut).repeat(2)).toBe(true);
    expect(train === large.slice(0, cut).repeat(2) + small).toBe(true);
  });

  test('a few files of one size each give their end', async () => {
    const texts = range(3).map((id) => story(id).slice(0, 100));
    const { val, about } = await convertedTokens(
      Object.fromEntries(texts.map((text, i) => [`${i}.txt`, text])),
    );
    expect(val).toBe(texts.map((text) => text.slice(90)).join(''));
    expect(about.segments.map(({ continues }) => continues)).toEqual([false, false]);
  });

  test('a document that is held out by name does not train, however long it is', async () => {
    const [short, long] = [`${story(1)} café`, story(2, 30_000)];
    const files = {
      'train.jsonl': jsonLines([short, story(3), long]),
      'val.txt': `${long}\n`,
      'test.txt': short.normalize('NFD'),
    };
    const { train, skipped } = await convertedTokens(files);
    expect([train, skipped]).toEqual([`${story(3)}\n\n`, { duplicate: 2 }]);
    await expect(convertedTokens({ 'train.txt': short, 'val.txt': short })).rejects.toThrow(
      /no training data.*train\.txt: the same document/,
    );
  });

  test('held-out text that was cut from the training text, and left in it, is refused', async () => {
    const whole = story(1, 5000);
    await expect(convertedTokens({ 'train.txt': whole, 'val.txt': whole.slice(-2000) })).rejects.toThrow(
      /100% of the val data also stands in the training data.*val\.txt/,
    );
    expect(
      (await convertedTokens({ 'train.txt': whole.slice(0, -2000), 'val.txt': whole.slice(-2000) })).about
        .notes,
    ).toHaveLength(1);
    expect((await convertedTokens({ 'a.txt': whole + whole })).about.notes[0]).toContain(
      '100% of the val data',
    );
  });
});

describe('token files', () => {
  const idsOf = (id, length) => {
    const random = randomFor('ids', id);
    return Uint16Array.from({ length }, (_, i) => (i === 0 ? 60_000 + id : random.below(50_000)));
  };
  const bin = (id, length = 200) => asBuffer(idsOf(id, length));

  test('splits follow content, but for the first file', () => {
    const contentsIn = async (shards, split) => (await idsIn(shards, split)).filter((id) => id >= 60_000);
    const convert = (options) => lastValueFrom(convertTokens(options));
    const fileOf = ([id]) => ({ ending: '.bin', bytes: bin(id) });
    return expectSplitsToFollowContent({ fileOf, convert, contentsIn, splitsByName: true }, 2);
  });

  test('a file and its copy are one file, whose end validates', async () => {
    const { train, val, skipped } = await convertedTokens({ 'a.bin': bin(1), 'b.bin': bin(1) }, {}, idsIn);
    expect([[...train, ...val], val.length, skipped]).toEqual([[...idsOf(1, 200)], 20, { duplicate: 1 }]);
  });

  test('a held-out file that is part of a training file is refused', async () => {
    const folder = folderOf({ 'a.bin': bin(1, 9000), 'b.bin': bin(1, 9000).subarray(4002, 8000) });
    await expect(
      convertedTokens(undefined, { inputs: [folder], test: [join(folder, 'b.bin')] }),
    ).rejects.toThrow('of the test data also stands');
  });
});
