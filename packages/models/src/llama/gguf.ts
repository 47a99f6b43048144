// A Llama under llama.cpp's names. Its `llama` turns neighbours, as we do, and its Qwens turn the halves of a head.
import { UserError } from '@millrace/core';
import { type Dtype, ENCODINGS } from '../formats/encodings.js';
import { type GgufMetadata, ggufPieces } from '../formats/gguf.js';
import { deferredArray, type NamedArray, valuesOf, type Weights } from '../weights.js';
import {
  EMBEDDING,
  FINAL_NORM,
  HEAD,
  headWidthOf,
  layerLayout,
  type LayerPart,
  type LlamaConfig,
  nameOf,
} from './config.js';
import { repaired } from './hugging-face.js';
import { frequencyDivisors } from './rotary.js';

const PART_NAMES: Readonly<Record<LayerPart, string>> = {
  attentionNorm: 'attn_norm.weight',
  query: 'attn_q.weight',
  key: 'attn_k.weight',
  value: 'attn_v.weight',
  output: 'attn_output.weight',
  feedForwardNorm: 'ffn_norm.weight',
  gate: 'ffn_gate.weight',
  down: 'ffn_down.weight',
  up: 'ffn_up.weight',
  queryBias: 'attn_q.bias',
  keyBias: 'attn_k.bias',
  valueBias: 'attn_v.bias',
  queryNorm: 'attn_q_norm.weight',
  keyNorm: 'attn_k_norm.weight',
};

const FILE_TYPES: Readonly<Record<Dtype, number>> = { f32: 0, f16: 1, q8_0: 7, bf16: 32 };
const QUANTIZATION_VERSION = 2;

/** As in llama.cpp's converter: vectors stay float32, and rows that do not divide into blocks are float16. */
function dtypeFor({ shape }: NamedArray, wanted: Dtype): Dtype {
  if (shape.length === 1) return 'f32';
  return shape[1] % ENCODINGS[wanted].block === 0 ? wanted : 'f16';
}

function renamed(weights: Weights, config: LlamaConfig, tokens: number): Weights {
  const named = (name: string): NamedArray => weights.get(name) as NamedArray;
  const table = (name: string): NamedArray =>
    deferredArray([tokens, config.dim], () => valuesOf(named(name)).subarray(0, tokens * config.dim));
  const arrays = new Map([['token_embd.weight', table(EMBEDDING)]]);
  const divisors = frequencyDivisors(config);
  if (divisors) arrays.set('rope_freqs.weight', { shape: [divisors.length], values: divisors });
  for (let layer = 0; layer < config.n_layers; layer++) {
    for (const part of layerLayout(config).keys())
      arrays.set(`blk.${layer}.${PART_NAMES[part]}`, named(nameOf(layer, part)));
  }
  arrays.set('output_norm.weight', named(FINAL_NORM));
  return config.tied ? arrays : arrays.set('output.weight', table(HEAD));
}

function requireSameResults(config: LlamaConfig, architecture: string): void {
  const { sliding_window = Infinity, max_seq_len, rope_scaling, dim, n_heads } = config;
  if (sliding_window < max_seq_len) {
    throw new UserError(
      `This model has a sliding_window of ${sliding_window}, which llama.cpp would ignore. ` +
        `Add --set model.max_seq_len=${sliding_window} to export it for texts of up to that many tokens.`,
    );
  }
  const lacking = [
    architecture !== 'llama' && rope_scaling && "Llama 3's rotary scaling",
    architecture === 'qwen2' && headWidthOf(config) * n_heads !== dim && `a head_dim of ${config.head_dim}`,
  ].find(Boolean);
  if (lacking)
    throw new UserError(
      `This model has ${lacking}, which llama.cpp's ${architecture} lacks. Export it as huggingface.`,
    );
}

export interface GgufOptions {
  readonly dtype: Dtype;
  /** How many ids the tokenizer has. Rows that pad the vocabulary past it are left out, so that none is ever drawn. */
  readonly tokens: number;
  /** The tokenizer's keys. */
  readonly metadata: GgufMetadata;
}

export function toGguf(weights: Weights, config: LlamaConfig, options: GgufOptions): Iterable<Buffer> {
  const { dtype, tokens } = options;
  const architecture = config.architecture?.startsWith('qwen') ? config.architecture : 'llama';
  requireSameResults(config, architecture);
  const width = headWidthOf(config);
  const sizes = {
    vocab_size: tokens,
    context_length: config.max_seq_len,
    embedding_length: config.dim,
    block_count: config.n_layers,
    feed_forward_length: config.hidden_dim,
    'attention.head_count': config.n_heads,
    'attention.head_count_kv': config.n_kv_heads,
    'attention.key_length': width,
    'attention.value_length': width,
    'attention.layer_norm_rms_epsilon': { float32: config.norm_eps },
    'rope.dimension_count': width,
    'rope.freq_base': { float32: config.rope_theta },
  };
  const metadata = {
    'general.architecture': architecture,
    'general.file_type': FILE_TYPES[dtype],
    'general.quantization_version': QUANTIZATION_VERSION,
    ...Object.fromEntries(Object.entries(sizes).map(([key, value]) => [`${architecture}.${key}`, value])),
    ...options.metadata,
  };
  const arrays = renamed(
    architecture === 'llama' ? weights : repaired(weights, config, 'halves'),
    config,
    tokens,
  );
  return ggufPieces(
    metadata,
    [...arrays].map(([name, array]) => ({ name, array, dtype: dtypeFor(array, dtype) })),
  );
}
