// Models that were trained here, in llama.cpp. llama.test.ts has the published architectures.
import { join } from 'node:path';
import { convertTokens } from '@millrace/ingest';
import { lastValueFrom } from 'rxjs';
import { expect, test } from 'vitest';
import { json, set } from '../support/command.js';
import { expectSameIds, expectSameText, ggufOf, llamaCpp } from '../support/llama-cpp.js';
import { HARD_TEXT, storyShards, TOKENIZER_BIN } from '../support/llama.js';
import { scratch, scratchFile } from '../support/scratch.js';

// Rows of 40 do not divide into blocks of 32.
const NETWORK = set({
  'model.dim': 32,
  'model.hidden_dim': 40,
  'model.n_layers': 2,
  'model.n_kv_heads': 2,
  'optimizer.lr': 0.01,
});

async function trained(data, steps) {
  const { weights } = await json([
    'train',
    'llama',
    '--data',
    data,
    '--out',
    scratch(),
    '--steps',
    steps,
    '--threads',
    1,
    ...NETWORK,
  ]);
  return weights;
}

test.each([
  ["llama2.c's tokenizer", TOKENIZER_BIN, HARD_TEXT],
  ['bytes', 'bytes', HARD_TEXT],
  ['characters', 'characters', 'The otter lived\nby the  mill.'],
])('with %s, llama.cpp gives our ids and our text', async (_, tokenizer, text) => {
  const data = await storyShards(tokenizer);
  const weights = await trained(data, 60);
  const gguf = await ggufOf(weights);
  await expectSameIds(gguf, data, text);
  await expectSameText(gguf, weights, 'The otter lived by the');
  if (tokenizer !== TOKENIZER_BIN) return;
  // The same pieces as a tokenizer.json, whose merges stand for the scores.
  const folder = scratch();
  await json(['export', weights, '--format', 'huggingface', '--out', folder]);
  await expectSameIds(await ggufOf(folder), folder, `${text}</s>the mill<s> wheel`);
});

test('a model that was taught a task as conversations answers through its template, and stops', async () => {
  const sounds = { blick: 'zorp', wug: 'fendle', dax: 'moop moop', tove: 'gimble' };
  const lines = Array.from({ length: 400 }, (_, i) => {
    const [name, sound] = Object.entries(sounds)[i % 4];
    return JSON.stringify({ prompt: `${i}. What does a ${name} say?`, response: `It says ${sound}.` });
  });
  const [data, inputs] = [scratch(), [scratchFile('sounds.jsonl', lines.join('\n'))]];
  await lastValueFrom(convertTokens({ inputs, out: data, tokenizer: 'bpe', vocabSize: 320, threads: 1 }));
  const weights = await trained(data, 150);
  const files = {};
  for (const dtype of ['f32', 'f16', 'bf16', 'q8_0']) files[dtype] = await ggufOf(weights, '--dtype', dtype);
  await expectSameIds(files.f16, data, `<|im_start|>user\n${HARD_TEXT}<|im_end|>`);
  for (const [dtype, name] of [
    ['f16', 'wug'],
    ['f16', 'tove'],
    ['q8_0', 'dax'],
  ]) {
    const question = `777. What does a ${name} say?`;
    const options = ['--single-turn', '--simple-io', '--no-show-timings', '--temp', 0, '--threads', 1];
    const shown = await llamaCpp('cli', '-m', files[dtype], '-n', 40, '-p', question, ...options);
    expect(shown.split(question)[1].replace('Exiting...', '').trim()).toBe(`It says ${sounds[name]}.`);
  }

  // Its own tool rounds our float32 to the same bytes.
  const hashesOf = async (file) =>
    (await llamaCpp('gguf-hash', file)).replaceAll(file, '').trim().split('\n').slice(0, -1).sort();
  for (const dtype of ['f16', 'bf16', 'q8_0']) {
    const theirs = join(scratch(), 'rounded.gguf');
    const fallback = dtype === 'q8_0' ? ['--tensor-type', 'ffn_down=f16'] : [];
    await llamaCpp('quantize', ...fallback, files.f32, theirs, dtype, 1);
    const hashes = await hashesOf(files[dtype]);
    expect(hashes).toHaveLength(20);
    expect(hashes).toEqual(await hashesOf(theirs));
  }
});
