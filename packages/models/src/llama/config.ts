// A Llama's sizes, and the names and shapes of its weights, which are candle's and Hugging Face's.
// d width, f feed-forward width, H query heads, K key heads, h values in a head, V vocabulary.
import { UserError } from '@millrace/core';
import { MAX_VOCABULARY, parseJson, parseSettings } from '@millrace/core/internal';
import { z } from 'zod';
import { type Metadata, misfit, requireAtMost, type Weights } from '../weights.js';

const size = (most: number): z.ZodInt => z.int().min(1).max(most);

/** Hugging Face's `model_type`. Mistral adds a sliding window, Qwen2 biases, and Qwen3 a norm of each query and key. */
export const ARCHITECTURES = ['llama', 'mistral', 'qwen2', 'qwen3'] as const;
export type Architecture = (typeof ARCHITECTURES)[number];

export const ropeScalingSchema = z.object({
  factor: z.number().positive(),
  low_freq_factor: z.number().positive(),
  high_freq_factor: z.number().positive(),
  original_max_position_embeddings: z.int().positive(),
});

/** In llama2.c's words, and in Hugging Face's for what Llama 2 lacks. */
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
  architecture: z.enum(ARCHITECTURES).optional(),
  /** Without it, dim / n_heads. */
  head_dim: size(16_384).optional(),
  /** Llama 3's. */
  rope_scaling: ropeScalingSchema.optional(),
  /** A token attends to this many, itself included. */
  sliding_window: size(2 ** 30).optional(),
  /** The layers that have the window. Without it, all. */
  sliding_layers: z.array(z.int().min(0)).optional(),
});
export type LlamaConfig = Readonly<z.infer<typeof llamaConfigSchema>>;

/** What llama2.c and candle always use. */
export const FIXED_BY_FORMATS = { rope_theta: 10_000, norm_eps: 1e-5 };
/** Qwen3-1.7B has 2,032 million with its head. */
const MOST_PARAMETERS = 2100e6;

export const [EMBEDDING, FINAL_NORM, HEAD] = [
  'model.embed_tokens.weight',
  'model.norm.weight',
  'lm_head.weight',
];

/** Llama's own come first, in the order of llama2.c's model.bin. */
export const LAYER_PARTS = {
  attentionNorm: 'input_layernorm.weight',
  query: 'self_attn.q_proj.weight',
  key: 'self_attn.k_proj.weight',
  value: 'self_attn.v_proj.weight',
  output: 'self_attn.o_proj.weight',
  feedForwardNorm: 'post_attention_layernorm.weight',
  gate: 'mlp.gate_proj.weight',
  down: 'mlp.down_proj.weight',
  up: 'mlp.up_proj.weight',
  queryBias: 'self_attn.q_proj.bias',
  keyBias: 'self_attn.k_proj.bias',
  valueBias: 'self_attn.v_proj.bias',
  queryNorm: 'self_attn.q_norm.weight',
  keyNorm: 'self_attn.k_norm.weight',
};
export type LayerPart = keyof typeof LAYER_PARTS;

export const nameOf = (layer: number, part: LayerPart): string =>
  `model.layers.${layer}.${LAYER_PARTS[part]}`;

export const headWidthOf = ({ head_dim, dim, n_heads }: LlamaConfig): number => head_dim ?? dim / n_heads;

/** `undefined` if the layer attends to all earlier tokens. */
export function slidingWindowOf(
  { sliding_window, sliding_layers }: LlamaConfig,
  layer: number,
): number | undefined {
  return (sliding_layers?.includes(layer) ?? true) ? sliding_window : undefined;
}

/** The parts that each layer has, with their shapes. */
export function layerLayout(config: LlamaConfig): Map<LayerPart, number[]> {
  const { dim: d, hidden_dim: f, architecture } = config;
  const h = headWidthOf(config);
  const [queries, keys] = [config.n_heads * h, config.n_kv_heads * h];
  const shapes: Partial<Record<LayerPart, number[]>> = {
    attentionNorm: [d],
    query: [queries, d],
    key: [keys, d],
    value: [keys, d],
    output: [d, queries],
    feedForwardNorm: [d],
    gate: [f, d],
    down: [d, f],
    up: [f, d],
    ...(architecture === 'qwen2' && { queryBias: [queries], keyBias: [keys], valueBias: [keys] }),
    ...(architecture === 'qwen3' && { queryNorm: [h], keyNorm: [h] }),
  };
  return new Map(Object.entries(shapes) as [LayerPart, number[]][]);
}

/** Each weight's shape, in the order of model.bin: one part of all layers before the next part. */
export function llamaLayout(config: LlamaConfig): Map<string, number[]> {
  const { dim: d, vocab_size: V } = config;
  const layout = new Map([[EMBEDDING, [V, d]]]);
  for (const [part, shape] of layerLayout(config)) {
    for (let layer = 0; layer < config.n_layers; layer++) layout.set(nameOf(layer, part), shape);
  }
  layout.set(FINAL_NORM, [d]);
  return config.tied ? layout : layout.set(HEAD, [V, d]);
}

/** The first way in which the weights are not this network's, if there is one. */
export function llamaMisfit(config: LlamaConfig, weights: Weights): string | undefined {
  return misfit(new Map([...llamaLayout(config)].map(([name, shape]) => [name, { shape }])), weights);
}

export function parameterCount(config: LlamaConfig): number {
  return [...llamaLayout(config).values()].reduce((total, [rows, columns = 1]) => total + rows * columns, 0);
}

/** Each architecture has only the windows that its config.json can state. */
function checkWindow({
  architecture = 'llama',
  sliding_window,
  sliding_layers,
  n_layers,
}: LlamaConfig): void {
  if (sliding_window !== undefined && architecture === 'llama')
    throw new UserError('model.sliding_window needs a model.architecture of mistral, qwen2 or qwen3.');
  if (!sliding_layers) return;
  if (sliding_window === undefined || architecture === 'mistral')
    throw new UserError(
      'model.sliding_layers needs model.sliding_window, and a model.architecture of qwen2 or qwen3.',
    );
  if (sliding_layers.some((layer) => layer >= n_layers))
    throw new UserError(`model.sliding_layers must be from 0 to ${n_layers - 1}.`);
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
  const { head_dim, rope_scaling } = config;
  if (head_dim !== undefined && head_dim % 2 !== 0)
    throw new UserError(`model.head_dim (${head_dim}) must be an even number.`);
  if (head_dim === undefined && dim % (2 * n_heads) !== 0)
    throw new UserError(`model.dim (${dim}) must be model.n_heads (${n_heads}) times an even number.`);
  if (n_heads % n_kv_heads !== 0)
    throw new UserError(`model.n_heads (${n_heads}) must be a multiple of model.n_kv_heads (${n_kv_heads}).`);
  if (rope_scaling && rope_scaling.high_freq_factor < rope_scaling.low_freq_factor)
    throw new UserError('model.rope_scaling.high_freq_factor must not be less than its low_freq_factor.');
  checkWindow(config);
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
