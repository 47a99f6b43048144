import { join } from 'node:path';
import { folderOf } from '#support/scratch.js';
import { expect, test } from 'vitest';
import { encodeSafetensors } from '../formats/safetensors.js';
import { readWeightsFile } from '../weights-file.js';
import { sizeOf } from '../weights.js';
import { completeConfig, EMBEDDING, HEAD, llamaLayout, storedConfig } from './config.js';
import { toHuggingFace } from './hugging-face.js';

const config = completeConfig({
  dim: 8,
  n_layers: 2,
  n_heads: 2,
  vocab_size: 5,
  max_seq_len: 4,
  tied: false,
});
const weights = new Map(
  [...llamaLayout(config)].map(([name, shape], i) => [
    name,
    { shape, values: new Float32Array(sizeOf(shape)).map((_, at) => Math.sin(i + at)) },
  ]),
);
const without = (lacking) => new Map([...weights].filter(([name]) => name !== lacking));
const read = (more, stored = weights) => readWeightsFile(folderOf(toHuggingFace(stored, config, more)));

// test/interop compares such folders with transformers' logits.
test('a head that differs from the embedding is kept, whatever the config says', async () => {
  const state = await read({ tie_word_embeddings: true });
  expect([state.weights, storedConfig(state.metadata)]).toEqual([weights, config]);
});

test('a tied table may be stored as the head', async () => {
  const state = await read({ tie_word_embeddings: true }, without(EMBEDDING));
  expect(state.weights).toEqual(without(HEAD).set(EMBEDDING, weights.get(HEAD)));
});

test.each([
  [{ rope_scaling: { rope_theta: 50 } }, 50],
  [{ rope_scaling: { rope_theta: 50 }, rope_parameters: { rope_theta: 900 } }, 50],
  [{ rope_scaling: {}, rope_parameters: { rope_theta: 900 } }, 900],
  [{ rope_scaling: { type: 'default' }, rope_parameters: { rope_theta: 900 }, rope_theta: 7 }, 7],
])('%j gives the base %d', async (more, theta) =>
  expect(storedConfig((await read(more)).metadata).rope_theta).toBe(theta),
);

test.each([
  [{ model_type: 'mistral', sliding_window: 2 }, 'a "mistral" model'],
  [{ model_type: undefined, architectures: ['Qwen2ForCausalLM'] }, 'a "Qwen2ForCausalLM" model'],
  [{ model_type: 'gpt2', hidden_size: undefined }, 'a "gpt2" model'],
  [{ head_dim: 8 }, 'a head_dim of 8'],
  [{ rope_parameters: { rope_type: 'llama3' } }, 'rotary scaling "llama3"'],
  [{ rope_scaling: { type: 'linear', factor: 2 } }, 'rotary scaling "linear"'],
  [{ partial_rotary_factor: 0.5 }, 'partial_rotary_factor'],
  [{ hidden_act: 'gelu' }, '"gelu"'],
  [{ attention_bias: true }, 'attention_bias'],
  [{ quantization_config: { quant_method: 'gptq' } }, 'quantization_config'],
  [{ num_hidden_layers: 1 }, 'its model.layers.1.input_layernorm.weight is not part'],
])('%j is refused by name', (more, named) => expect(read(more)).rejects.toThrow(named));

test('a missing head is not taken for a tied one', () =>
  expect(read({}, without(HEAD))).rejects.toThrow(`it has no ${HEAD}`));

test('an index that is left over hides neither model.safetensors nor a file that is named', async () => {
  const files = toHuggingFace(weights, config);
  const folder = folderOf({
    ...files,
    'copy.safetensors': files['model.safetensors'],
    'old.safetensors': encodeSafetensors(without(HEAD)),
    'model.safetensors.index.json': JSON.stringify({ weight_map: { [EMBEDDING]: 'old.safetensors' } }),
  });
  for (const path of [folder, join(folder, 'copy.safetensors')])
    expect((await readWeightsFile(path)).weights).toEqual(weights);
});
