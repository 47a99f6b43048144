import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { folderOf } from '#support/scratch.js';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { convertedTokens } from '../../testing/tokens.js';
import { withStops } from './companions.js';
import { readTokenizer, tokenizerIn, tokenizerMetadata, tokenizerOfMetadata } from './find.js';
import { openTokenizer } from './open.js';
import { storedCharacters } from './plain.js';
import { encodePrompt } from './prompt.js';
import { textStream } from './streaming.js';

const fixture = (name) => fileURLToPath(new URL(`../../../fixtures/${name}`, import.meta.url));
const expected = JSON.parse(readFileSync(fixture('tokenized.json'), 'utf8'));
const texts = fc.oneof(
  fc.string({ unit: 'grapheme' }),
  fc.string({ unit: fc.constantFrom(...'till wa水車\n') }),
);

describe.each([fixture('tokenizer.bin'), fixture('tokenizer.json'), 'bytes'])('%s', async (name) => {
  const tokenizer = await tokenizerOfMetadata(tokenizerMetadata(await readTokenizer(name)));

  test.skipIf(name === 'bytes')("gives its maker's ids", () => {
    for (const line of expected)
      expect(tokenizer.encode(line.text), line.text).toEqual(line[tokenizer.format]);
  });

  test('gives any text back a token at a time, in whole characters', () => {
    const prompt = tokenizer.start === undefined ? [] : [tokenizer.start];
    const property = fc.property(texts, (text) => {
      expect(tokenizer.encode(text).map(textStream(tokenizer, prompt)).join('')).toBe(text);
    });
    fc.assert(property, { seed: 1 });
  });
});

test('text is streamed whole where token after token ends inside a character', () => {
  const bytes = Buffer.from('a水車小屋の川');
  const pieces = [0, 2, 5, 8, 11, 14, 17].map((from, i, all) => bytes.subarray(from, all[i + 1]));
  const decode = (ids) => Buffer.concat(ids.map((id) => pieces[id])).toString();
  expect([...pieces.keys()].map(textStream({ decode }, []))).toEqual([...bytes.toString()]);
});

test('a tokenizer.bin gives the same ids as the tokenizer.json that is made of it', async () => {
  const own = await readTokenizer(fixture('tokenizer.bin'));
  const converted = await tokenizerIn(Buffer.from(own.toJson()), 'converted');
  expect([converted.size, converted.start]).toEqual([345, 1]);
  for (const { text } of expected) expect(converted.encode(text)).toEqual(own.encode(text));
  // One word of any length takes no quadratic time.
  expect(own.decode([1, ...own.encode('l'.repeat(200_000))])).toHaveLength(200_000);
});

test('a damaged tokenizer is refused by name', async () => {
  const whole = readFileSync(fixture('tokenizer.bin'));
  for (const [bytes, cause] of [
    [whole.subarray(0, -1), 'cut short'],
    [Buffer.from('{"hidden_size": 8}'), 'not a tokenizer.json'],
    [Buffer.from('\n\x0e\n\x05<unk>\x15'), 'SentencePiece'],
    [Buffer.from('\x80\x02cos\nsystem\n.', 'latin1'), 'more than plain data'],
    [Buffer.alloc(0), 'not a tokenizer.json'],
  ]) {
    await expect(tokenizerIn(bytes, 'mine')).rejects.toThrow(
      new RegExp(`^mine cannot be used as a tokenizer: .*${cause}`),
    );
  }
});

test('a character that the tokenizer lacks becomes its nearest or is left out, with a warning', async () => {
  const [tokenizer, warnings] = [await openTokenizer(storedCharacters([..."aefcü' "])), []];
  const read = (text) => tokenizer.decode(encodePrompt(tokenizer, text, (message) => warnings.push(message)));
  expect([read('cafe'), read('u\u0308'), warnings]).toEqual(['cafe', 'ü', []]);
  expect(read('Café’\t🙂a')).toBe("cafe' a");
  expect(warnings).toEqual([expect.stringMatching(/"é" is read as "e", .*"🙂" is left out/)]);
});

describe('the files beside a tokenizer.json', () => {
  const { json } = JSON.parse(readFileSync(fixture('tokenizer-shapes.json'), 'utf8')).shapes.Qwen2;
  const read = (files) => readTokenizer(folderOf({ 'tokenizer.json': JSON.stringify(json), ...files }));
  const templates = [
    { name: 'tool_use', template: 'tools' },
    { name: 'default', template: 'usual' },
  ];
  const companions = {
    'tokenizer_config.json': JSON.stringify({
      eos_token: { content: '<|im_end|>' },
      chat_template: templates,
    }),
    'special_tokens_map.json': '\ufeff{ "pad_token": "<|endoftext|>" }\r\n',
    'generation_config.json': '{"eos_token_id": [2, 1], "do_sample": true, "top_k": 20, "top_p": null}',
  };

  test('go unchanged through a shard set and into weights', async () => {
    const { out } = await convertedTokens(
      { 'a.txt': 'mill' },
      { tokenizer: await read(companions), valShare: 0 },
    );
    const tokenizer = await tokenizerOfMetadata(tokenizerMetadata(await readTokenizer(out)));
    expect(tokenizer.companions).toEqual(companions);
    expect(tokenizer).toMatchObject({ eos: 2, pad: 0, addsBos: false, eosIds: [2, 1], stops: [0, 2, 1] });
    expect([tokenizer.chatTemplate, tokenizer.sampling]).toEqual(['usual', { doSample: true, topK: 20 }]);
    expect(withStops(tokenizer, [1])).toBe(tokenizer);
    expect(withStops(tokenizer, [7])).toMatchObject({ eosIds: [7, 2, 1], sampling: { topK: 20 } });
  });

  test('add the tokens that only tokenizer_config.json has, as transformers does', async () => {
    const { size } = await read({});
    const added_tokens_decoder = {
      2: { content: '<|im_end|>', special: true },
      [size]: { content: '<tool>', special: false },
      [size + 1]: { content: '<|end|>', special: true },
    };
    const config = JSON.stringify({ added_tokens_decoder, eos_token: '<|end|>' });
    const tokenizer = await read({ 'tokenizer_config.json': config });
    const ids = tokenizer.encode('<tool><|im_end|><|end|>');
    expect([ids, tokenizer.decode(ids)]).toEqual([[size, 2, size + 1], '<tool>']);
    expect(tokenizer).toMatchObject({ size: size + 2, eosIds: [size + 1] });
  });

  test('give a template file precedence, and are refused by name if they are damaged', async () => {
    expect((await read({ ...companions, 'chat_template.jinja': 'own' })).chatTemplate).toBe('own');
    await expect(read({ 'generation_config.json': '{' })).rejects.toThrow(
      'its generation_config.json is not',
    );
  });
});
