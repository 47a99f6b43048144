// What a published model keeps on its way through, and what cannot be exported. test/interop runs the files elsewhere.
import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { folderOf, scratch } from '#support/scratch.js';
import { convertTokens, readTokenizer, sampleStories } from '@millrace/ingest';
import { Llama, readWeights, readWeightsFile, toHuggingFace } from '@millrace/models';
import { fromBf16, toBf16 } from '@millrace/models/internal';
import { useDevice } from '@millrace/tensor';
import { lastValueFrom, toArray } from 'rxjs';
import { afterEach, beforeAll, expect, test, vi } from 'vitest';
import { exportWeights } from '../export.js';
import { fit } from '../fit.js';
import { predict } from '../predict.js';
import { loadModel } from '../weights/load.js';
import { llama } from './recipe.js';

const fixture = (name) => new URL(`../../../ingest/fixtures/${name}`, import.meta.url).pathname;
const BYTE_LEVEL = JSON.parse(readFileSync(fixture('tokenizer.json'), 'utf8'));
const IDS = { bos_token_id: 5, eos_token_id: [0, 7], pad_token_id: null };
const COMPANIONS = {
  'tokenizer_config.json': '{"eos_token":  "<|endoftext|>", "unheard_of": 1}',
  'special_tokens_map.json': '{"pad_token": "<|endoftext|>"}',
  'chat_template.jinja': '{{ messages[0].content }}<|endoftext|>\n',
  'generation_config.json': '{"eos_token_id": [0, 9], "top_k": 3}',
};

let config, weights;
beforeAll(async () => {
  await useDevice();
  // The vocabulary is padded past the tokenizer's.
  const model = new Llama({
    architecture: 'qwen3',
    dim: 8,
    head_dim: 6,
    n_layers: 1,
    n_heads: 2,
    vocab_size: 350,
    max_seq_len: 16,
  });
  const rounded = [...(await readWeights(model.parameters))].map(([name, { shape, values }]) => [
    name,
    { shape, values: fromBf16(toBf16(values)) },
  ]);
  [config, weights] = [model.config, new Map(rounded)];
  model.dispose();
});
afterEach(() => vi.unstubAllEnvs());

function published({ files = COMPANIONS, tokenizer = BYTE_LEVEL, stored = weights, more } = {}) {
  const model = toHuggingFace(stored, config, { ...IDS, ...more }, 'bf16');
  return folderOf({
    ...model,
    'model.safetensors': Buffer.concat([...model['model.safetensors']]),
    'tokenizer.json': JSON.stringify(tokenizer),
    ...files,
  });
}

const textOf = (folder, name) => readFileSync(join(folder, name), 'utf8');

async function exported(from, format, options) {
  const out = join(scratch(), 'out');
  await exportWeights(llama, { weights: from, format, out, ...options });
  return out;
}

test('its architecture, special tokens, template and generation settings outlast training', async () => {
  const [folder, raw, data, run] = [published(), scratch(), scratch(), scratch()];
  await lastValueFrom(sampleStories({ out: raw, count: 20 }));
  await lastValueFrom(
    convertTokens({ inputs: [raw], out: data, tokenizer: fixture('tokenizer.json'), threads: 1 }),
  );
  await lastValueFrom(fit(llama, { data, out: run, init: folder, settings: { train: { steps: 2 } } }));
  const out = await exported(await exported(run, 'safetensors', { last: true }), 'huggingface');
  for (const name of ['tokenizer.json', ...Object.keys(COMPANIONS)])
    expect(textOf(out, name)).toBe(textOf(folder, name));
  // Rounding to bfloat16 again would lose small updates.
  expect(JSON.parse(textOf(out, 'config.json'))).toEqual({
    ...JSON.parse(textOf(folder, 'config.json')),
    ...IDS,
    torch_dtype: 'float32',
  });
  expect((await readWeightsFile(out)).weights).not.toEqual(weights);
});

test('an untrained one leaves as it came, in bfloat16', async () => {
  const folder = published();
  const out = await exported(await exported(join(folder, 'model.safetensors'), 'safetensors'), 'huggingface');
  for (const name of ['model.safetensors', 'config.json', 'chat_template.jinja'])
    expect(readFileSync(join(out, name)).equals(readFileSync(join(folder, name))), name).toBe(true);
});

test("config.json's end tokens hold where there is no generation_config.json", async () => {
  const out = await exported(published({ files: {} }), 'huggingface');
  expect((await readTokenizer(out)).eosIds).toEqual(IDS.eos_token_id);
});

test('generation settings that are damaged, or that we lack, are refused by name', async () => {
  const generating = (json) => published({ files: { 'generation_config.json': JSON.stringify(json) } });
  const written = (json, options) =>
    lastValueFrom(predict(llama, { weights: generating(json), maxTokens: 1, ...options }).pipe(toArray()));
  await expect(exported(generating({ top_p: 95 }), 'huggingface')).rejects.toThrow(
    'top_p in its generation_config.json cannot be 95',
  );
  await expect(written({ num_beams: 4, suppress_tokens: [3] })).rejects.toThrow(
    'num_beams and suppress_tokens',
  );
  expect(await written({ num_beams: 4 }, { temperature: 1 })).toEqual(
    await written({ num_beams: 1, top_k: -1, suppress_tokens: null }),
  );
});

test('a tokenizer may end in special tokens that the model has no row for', async () => {
  function exportWith(special) {
    const tokens = Array.from({ length: 40 }, (_, i) => [320 + i, { content: `<pad${i}>`, special }]);
    const settings = JSON.stringify({ added_tokens_decoder: Object.fromEntries(tokens) });
    return exported(published({ files: { 'tokenizer_config.json': settings } }), 'huggingface');
  }
  expect(textOf(await exportWith(true), 'tokenizer.json')).toBe(JSON.stringify(BYTE_LEVEL));
  expect(readdirSync(await exportWith(false))).not.toContain('tokenizer.json');
});

test("an export does not take on an earlier one's template", async () => {
  const out = await exported(published(), 'huggingface');
  const again = () => exportWeights(llama, { weights: published({ files: {} }), format: 'huggingface', out });
  rmSync(join(out, 'special_tokens_map.json'));
  await expect(again()).rejects.toThrow("another model's chat_template.jinja");
});

test('a value that float16 cannot hold is named', async () => {
  const name = 'model.layers.0.mlp.up_proj.weight';
  const { shape, values } = weights.get(name);
  const folder = published({ stored: new Map(weights).set(name, { shape, values: values.with(3, -7e4) }) });
  await expect(exported(folder, 'gguf')).rejects.toThrow(
    'blk.0.ffn_up.weight has a value that is too large for f16',
  );
  expect(readFileSync(await exported(folder, 'gguf', { dtype: 'bf16' }), 'latin1')).toMatch(/^GGUF/);
  await expect(exported(folder, 'huggingface', { dtype: 'q8_0' })).rejects.toThrow(
    'is written as f32 or bf16',
  );
});

test.each([
  [{ pre_tokenizer: { type: 'ByteLevel', add_prefix_space: true } }, '"add_prefix_space":true'],
  [{ pre_tokenizer: { type: 'ByteLevel', add_prefix_space: false, use_regex: false } }, 'no pattern'],
  [{ pre_tokenizer: { type: 'Whitespace' } }, 'neither a ByteLevel'],
  [{ normalizer: { type: 'Lowercase' } }, 'the normalizer Lowercase'],
  [{ model: { ...BYTE_LEVEL.model, ignore_merges: true } }, 'ignore_merges'],
  [{ added_tokens: [{ ...BYTE_LEVEL.added_tokens[0], rstrip: true }] }, 'rstrip on <|endoftext|>'],
])('a tokenizer that llama.cpp would run otherwise is refused: %#', (more, named) =>
  expect(exported(published({ tokenizer: { ...BYTE_LEVEL, ...more } }), 'gguf')).rejects.toThrow(named),
);

test("SentencePiece's pieces need all of its merges", async () => {
  const json = JSON.parse((await readTokenizer(fixture('tokenizer.bin'))).toJson());
  const tokenizer = { ...json, model: { ...json.model, merges: json.model.merges.slice(1) } };
  await expect(exported(published({ tokenizer }), 'gguf')).rejects.toThrow(
    'merges that SentencePiece did not make',
  );
});

test('weights that do not fit in memory are refused, and can still be exported', async () => {
  const folder = published();
  vi.stubEnv('MILLRACE_MEMORY', '0.00001');
  await expect(loadModel(llama, { weights: folder })).rejects.toThrow('for its weights alone');
  await exported(folder, 'gguf');
});
