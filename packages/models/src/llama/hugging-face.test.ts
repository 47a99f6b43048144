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
function filesOf(stored, more) {
  const files = toHuggingFace(stored, config, more);
  return { ...files, 'model.safetensors': Buffer.concat([...files['model.safetensors']]) };
}
const read = (more, stored = weights) => readWeightsFile(folderOf(filesOf(stored, more)));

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
  [{ model_type: 'qwen3_moe' }, 'a "qwen3_moe" model'],
  [{ model_type: undefined, architectures: ['GemmaForCausalLM'] }, 'a "GemmaForCausalLM" model'],
  [{ architectures: ['LlamaForSequenceClassification'] }, 'a "LlamaForSequenceClassification" model'],
  [{ model_type: 'qwen2' }, 'it has no model.layers.0.self_attn.q_proj.bias'],
  [{ model_type: 'mistral', layer_types: ['full_attention', 'sliding_attention'] }, 'Ministral'],
  [{ model_type: 'qwen3', layer_types: ['full_attention', 'linear_attention'] }, '"linear_attention"'],
  [{ rope_parameters: { full_attention: { rope_theta: 5 } } }, 'rope_parameters for each type of layer'],
  [{ rope_scaling: { rope_type: 'yarn', factor: 4 } }, 'rotary scaling "yarn"'],
  [{ is_causal: false }, 'is_causal'],
  [{ auto_map: { AutoModelForCausalLM: 'own.Model' } }, 'auto_map'],
  [{ model_type: 'gpt2', hidden_size: undefined }, 'a "gpt2" model'],
  [{ head_dim: 8 }, 'q_proj.weight is [8, 8], not [16, 8]'],
  [{ rope_parameters: { rope_type: 'llama3' } }, 'rope_scaling.factor'],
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
  const files = filesOf(weights);
  const folder = folderOf({
    ...files,
    'copy.safetensors': files['model.safetensors'],
    'old.safetensors': encodeSafetensors(without(HEAD)),
    'model.safetensors.index.json': JSON.stringify({ weight_map: { [EMBEDDING]: 'old.safetensors' } }),
  });
  for (const path of [folder, join(folder, 'copy.safetensors')])
    expect((await readWeightsFile(path)).weights).toEqual(weights);
});
