// A Llama's sizes, and the names and shapes of its weights, which are candle's and Hugging Face's.
// d width, f feed-forward width, H query heads, K key heads, h = d / H, V vocabulary.
import { UserError } from '@millrace/core';
import { MAX_VOCABULARY, parseJson, parseSettings } from '@millrace/core/internal';
import { z } from 'zod';
import { type Metadata, requireAtMost, type Weights } from '../weights.js';

const size = (most: number): z.ZodInt => z.int().min(1).max(most);

/** In llama2.c's words. */
export const llamaConfigSchema = z.object({
  dim: size(16_384),
  hidden_dim: size(65_536),
  n_layers: size(256),
  n_heads: size(256),
  n_kv_heads: size(256),
  vocab_size: size(MAX_VOCABULARY),
  max_seq_len: size(2 ** 20),
  /** The head is the embedding table. */
  tied: z.boolean(),
  rope_theta: z.number().positive(),
  norm_eps: z.number().positive(),
});
export type LlamaConfig = Readonly<z.infer<typeof llamaConfigSchema>>;

/** What llama2.c and candle always use. */
export const FIXED_BY_FORMATS = { rope_theta: 10_000, norm_eps: 1e-5 };
/** A safetensors file of more would not fit in one buffer. */
const MOST_PARAMETERS = 500e6;

export const [EMBEDDING, FINAL_NORM, HEAD] = [
  'model.embed_tokens.weight',
  'model.norm.weight',
  'lm_head.weight',
];

/** In the order of llama2.c's model.bin. */
export const LAYER_PARTS = {
  attentionNorm: 'input_layernorm',
  query: 'self_attn.q_proj',
  key: 'self_attn.k_proj',
  value: 'self_attn.v_proj',
  output: 'self_attn.o_proj',
  feedForwardNorm: 'post_attention_layernorm',
  gate: 'mlp.gate_proj',
  down: 'mlp.down_proj',
  up: 'mlp.up_proj',
};
export type LayerPart = keyof typeof LAYER_PARTS;

export const nameOf = (layer: number, part: LayerPart): string =>
  `model.layers.${layer}.${LAYER_PARTS[part]}.weight`;

/** Each weight's shape, in the order of model.bin: one part of all layers before the next part. */
export function llamaLayout(config: LlamaConfig): Map<string, number[]> {
  const { dim: d, hidden_dim: f, vocab_size: V } = config;
  const keys = (config.n_kv_heads * d) / config.n_heads;
  const shapes: Record<LayerPart, number[]> = {
    attentionNorm: [d],
    query: [d, d],
    key: [keys, d],
    value: [keys, d],
    output: [d, d],
    feedForwardNorm: [d],
    gate: [f, d],
    down: [d, f],
    up: [f, d],
  };
  const layout = new Map([[EMBEDDING, [V, d]]]);
  for (const part of Object.keys(LAYER_PARTS) as LayerPart[]) {
    for (let layer = 0; layer < config.n_layers; layer++) layout.set(nameOf(layer, part), shapes[part]);
  }
  layout.set(FINAL_NORM, [d]);
  return config.tied ? layout : layout.set(HEAD, [V, d]);
}

export function parameterCount(config: LlamaConfig): number {
  return [...llamaLayout(config).values()].reduce((total, [rows, columns = 1]) => total + rows * columns, 0);
}

/** Fills in llama2.c's defaults, and refuses sizes that do not fit together. */
export function completeConfig(
  given: Partial<LlamaConfig> &
    Pick<LlamaConfig, 'dim' | 'n_layers' | 'n_heads' | 'vocab_size' | 'max_seq_len'>,
): LlamaConfig {
  const {
    dim,
    n_heads,
    n_kv_heads = n_heads,
    tied = true,
    hidden_dim = 32 * Math.ceil(Math.floor((8 * dim) / 3) / 32),
  } = given;
  const { rope_theta = FIXED_BY_FORMATS.rope_theta, norm_eps = FIXED_BY_FORMATS.norm_eps } = given;
  const config = parseSettings(z.object({ model: llamaConfigSchema }), {
    model: { ...given, hidden_dim, n_kv_heads, tied, rope_theta, norm_eps },
  }).model;
  if (dim % (2 * n_heads) !== 0)
    throw new UserError(`model.dim (${dim}) must be model.n_heads (${n_heads}) times an even number.`);
  if (n_heads % n_kv_heads !== 0)
    throw new UserError(`model.n_heads (${n_heads}) must be a multiple of model.n_kv_heads (${n_kv_heads}).`);
  requireAtMost(MOST_PARAMETERS, parameterCount(config), 'Choose a smaller Llama.');
  return config;
}

/** `rope_pairs` is for people: names and shapes do not show which rows turn together. */
export function metadataOf(config: LlamaConfig): Metadata {
  return { llama: JSON.stringify(config), rope_pairs: 'neighbours' };
}

export function storedConfig(metadata: Metadata = {}): LlamaConfig | undefined {
  return llamaConfigSchema.safeParse(parseJson(metadata.llama ?? '')).data;
}

/** The sizes that shapes alone show, or `undefined` if the weights are not a Llama's. */
export function sizesOf(
  weights: Weights,
): Pick<LlamaConfig, 'dim' | 'hidden_dim' | 'n_layers' | 'vocab_size' | 'tied'> | undefined {
  const [table, gate] = [EMBEDDING, nameOf(0, 'gate')].map((name) => weights.get(name)?.shape);
  if (table?.length !== 2 || gate?.length !== 2) return undefined;
  let layers = 1;
  while (weights.has(nameOf(layers, 'gate'))) layers++;
  return {
    dim: table[1],
    hidden_dim: gate[0],
    n_layers: layers,
    vocab_size: table[0],
    tied: !weights.has(HEAD),
  };
}
