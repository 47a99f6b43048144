import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { folderOf, scratch } from '#support/scratch.js';
import { openShards } from '@millrace/core';
import { filter, firstValueFrom, lastValueFrom } from 'rxjs';
import { expect, test } from 'vitest';
import { convertTokens, readTokenizer, readTokens, tokens, writeShards } from '../index.js';
import { convertedTokens, idsIn, story } from '../testing/tokens.js';
import { WordCounts } from './tokenizers/word-counts.js';

const { stories, shapes } = JSON.parse(
  readFileSync(new URL('../../fixtures/tokenizer-shapes.json', import.meta.url), 'utf8'),
);
const lines = (records) => records.map((record) => JSON.stringify(record)).join('\n');
const documents = (texts) => lines(texts.map((text) => ({ text })));
const bpe = { tokenizer: 'bpe', vocabSize: 400 };
const modelOf = async ({ out }) => JSON.parse((await readTokenizer(out)).toJson()).model;

test("a stage's documents give the Rust trainer's vocabulary and merges, which encode any text", async () => {
  const out = scratch();
  // Stories are given as they are, where the reader would trim them.
  let next = 0;
  const untrimmed = filter((piece) => (piece.text = stories[next++]) !== undefined);
  const folder = folderOf({ 'a.jsonl': documents([...stories, 'dropped by the stage']) });
  await lastValueFrom(
    readTokens([folder], { ...bpe, threads: 1 }).pipe(untrimmed, writeShards(tokens, { out, valShare: 0 })),
  );
  const { vocab, merges } = shapes['GPT-2'].json.model;
  expect(await modelOf({ out })).toMatchObject({ vocab, merges });
  const tokenizer = await readTokenizer(out);
  expect(tokenizer).toMatchObject({ size: 400, start: 0, addsBos: true });
  expect(tokenizer.decode(tokenizer.encode('\0 ᚠ 🦦\r\n'))).toBe('\0 ᚠ 🦦\r\n');
  expect(await idsIn(await openShards(out), 'train')).toEqual(
    stories.flatMap((text) => [0, ...tokenizer.encode(text)]),
  );
});

test('held-out documents, drawn or named or copied, change no merge', async () => {
  const [texts, held] = [Array.from({ length: 60 }, (_, id) => story(id)), 'ΩΩΩΩ '.repeat(200).trim()];
  const all = await convertedTokens({ 'a.jsonl': documents([...texts, held]), 'test.txt': held }, bpe);
  const trained = texts.filter((text) => all.train.includes(text));
  expect([trained.length < texts.length, trained.join(''), all.test]).toEqual([true, all.train, held]);
  const alone = await convertedTokens({ 'a.jsonl': documents(trained) }, { ...bpe, valShare: 0 });
  expect(await modelOf(all)).toEqual(await modelOf(alone));
});

test('the end of a text, which validates, changes no merge and loses no character', async () => {
  const [start, end] = [story(1, 300).slice(0, 1000), `\n\n\n${'Ω'.repeat(997)}`];
  const set = await convertedTokens({ 'a.txt': start + end }, { ...bpe, valShare: 0.5 });
  expect([set.train, set.val]).toEqual([start, end]);
  expect((await modelOf(set)).merges.flat().join('')).not.toMatch(/[Î©Ċ]/);
});

test('conversations teach their roles and words, and no special token in pieces', async () => {
  const chats = Array.from({ length: 20 }, (_, id) => [
    { role: 'user', content: story(id, 3) },
    { role: 'assistant', content: 'Certainly', reasoning_content: id < 18 ? '' : 'Hm.' },
  ]);
  const files = { 'a.jsonl': lines(chats) };
  await expect(convertedTokens(files)).rejects.toThrow(/model's folder or run.*--tokenizer bpe/);
  const { out, about } = await convertedTokens(files, { tokenizer: 'bpe' });
  expect(about.notes[1]).toMatch(/leaves out part of an answer.* in 2 of them.*a\.jsonl:19\.$/);
  const tokenizer = await readTokenizer(out);
  expect(tokenizer.encode('<|im_start|>assistant\nCertainly<|im_end|>')).toHaveLength(5);
  expect([tokenizer.chatTemplate, tokenizer.stops]).toEqual([
    expect.stringContaining('<|im_start|>'),
    [0, 2],
  ]);
});

test('a conversion that is interrupted, or given more files, ends as a new one does', async () => {
  const many = Array.from({ length: 100 }, (_, id) => story(id, 10));
  const options = { ...bpe, inputs: [folderOf({ 'a.jsonl': documents(many) })], out: scratch(), threads: 1 };
  let turns = 0;
  await firstValueFrom(convertTokens(options).pipe(filter(({ items }) => items === 100 && ++turns === 4)));
  expect(await lastValueFrom(convertTokens(options))).toMatchObject({ converted: 0, reused: 1 });
  writeFileSync(join(options.inputs[0], 'b.txt'), story('b', 500));
  const { manifest } = await lastValueFrom(convertTokens(options));
  const fresh = await lastValueFrom(convertTokens({ ...options, out: scratch() }));
  expect([manifest.assets, manifest.sketches]).toEqual([fresh.manifest.assets, fresh.manifest.sketches]);
});

test.each([
  [{ 'a.txt': 'mill mill' }, { valShare: 0 }, 'fills only 263 ids'],
  [{ 'a.txt': 'mill' }, { vocabSize: 258 }, 'from 259'],
  [{ 'a.txt': 'mill' }, { tokenizer: 'bytes' }, 'add --tokenizer bpe'],
  [{ 'a.bin': Buffer.alloc(8) }, {}, 'a BPE cannot be learnt'],
])('what cannot be learnt is refused (%#)', (files, options, cause) =>
  expect(convertedTokens(files, { ...bpe, ...options })).rejects.toThrow(cause),
);

test('counts stay within their room, and keep the words that recur', () => {
  const words = new WordCounts(1000);
  for (let id = 0; id < 1000; id++)
    words.add(new Map([[`rare${id}`, 1], ...(id % 50 === 0 ? [['mill', 1]] : [])]));
  expect([...words.counts.keys()].join(' ').length).toBeLessThan(1000);
  expect(words.counts.get('mill')).toBe(20);
});
