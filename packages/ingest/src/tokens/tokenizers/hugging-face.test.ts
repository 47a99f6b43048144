import { readFileSync } from 'node:fs';
import { sha256, sum } from '@millrace/core/internal';
import { expect, test } from 'vitest';
import { tokenizerIn, tokenizerMetadata, tokenizerOfMetadata } from './find.js';

const { shared, texts, cases } = JSON.parse(
  readFileSync(new URL('../../../fixtures/tokenizer-parts.json', import.meta.url), 'utf8'),
);
const bytesOf = (changes) => Buffer.from(JSON.stringify({ ...shared, ...changes }));
const nameOf = ({ model, ...others }) =>
  `${model?.type ?? ''} ${JSON.stringify(others.normalizer ?? others.pre_tokenizer)}`;

test.each(cases.map((one) => [nameOf(one.changes), one]))(
  "%s gives the Rust library's ids",
  async (_, expected) => {
    const tokenizer = await tokenizerIn(bytesOf(expected.changes), 'a');
    expect(sha256(JSON.stringify(texts.map((text) => tokenizer.encode(text))))).toBe(expected.sha256);
  },
);

test.each([
  [{ normalizer: { type: 'Sequence', normalizers: [{ type: 'Precompiled' }] } }, 'precompiled normalizer'],
  [{ model: { ...shared.model, continuing_subword_prefix: '##' } }, 'continuing_subword_prefix'],
  [{ added_tokens: [{ id: 1, content: '<s>', single_word: true }] }, 'single_word'],
])(
  'a part that would give other ids is refused, but stored weights that have it still open (%#)',
  async (changes, part) => {
    await expect(tokenizerIn(bytesOf(changes), 'a')).rejects.toThrow(part);
    expect(
      (await tokenizerOfMetadata(tokenizerMetadata({ format: 'huggingface', bytes: bytesOf(changes) }))).size,
    ).toBe(600);
  },
);

const { prompts, shapes } = JSON.parse(
  readFileSync(new URL('../../../fixtures/tokenizer-shapes.json', import.meta.url), 'utf8'),
);

test.each(Object.entries(shapes))(
  "a tokenizer like %s's gives the Rust library's ids, also with special tokens as text",
  async (_, { json, ids, plain }) => {
    const tokenizer = await tokenizerIn(Buffer.from(JSON.stringify(json)), 'a');
    expect(sha256(JSON.stringify(prompts.map((text) => tokenizer.encode(text))))).toBe(ids);
    expect(sha256(JSON.stringify(prompts.map((text) => tokenizer.encode(text, [[0, text.length]]))))).toBe(
      plain,
    );
    const mixed = tokenizer.encode('<|im_end|> <|im_end|> <|im_end|>', [[11, 21]]);
    expect([mixed.filter((id) => id === 2).length, tokenizer.decode(mixed).trim()]).toEqual([
      2,
      '<|im_end|>',
    ]);

    const text = 'Die Mühle 水車 🙂 Ω';
    // SentencePiece's put a space first.
    expect(sum([0, ...tokenizer.encode(text)].map(tokenizer.byteLengthOf))).toBe(
      Buffer.byteLength(text) + Number(json.model.byte_fallback),
    );
  },
);
