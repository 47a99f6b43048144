// A Hugging Face config.json as a Llama's configuration, and back. What would compute otherwise than in transformers is refused by name.
import { UserError } from '@millrace/core';
import { isTree, parseJson, parseSettings, readJson, type Tree } from '@millrace/core/internal';
import { z } from 'zod';
import type { Metadata } from '../weights.js';
import {
  type Architecture,
  ARCHITECTURES,
  completeConfig,
  headWidthOf,
  type LlamaConfig,
  llamaConfigSchema,
  ropeScalingSchema,
  slidingWindowOf,
} from './config.js';

const QWEN = { max_position_embeddings: 32_768, num_key_value_heads: 32, sliding_window: 4096 };

/** Each architecture's class in transformers, and what that takes for the keys that a file lacks. */
const FAMILIES: Record<Architecture, { readonly className: string; readonly defaults: Tree }> = {
  llama: { className: 'LlamaForCausalLM', defaults: { max_position_embeddings: 2048 } },
  mistral: {
    className: 'MistralForCausalLM',
    defaults: { max_position_embeddings: 131_072, num_key_value_heads: 8, sliding_window: 4096 },
  },
  qwen2: { className: 'Qwen2ForCausalLM', defaults: QWEN },
  qwen3: { className: 'Qwen3ForCausalLM', defaults: { ...QWEN, head_dim: 128 } },
};

const [FULL, SLIDING] = ['full_attention', 'sliding_attention'];

const ropeSchema = z
  .looseObject({
    rope_type: z.string().optional(),
    type: z.string().optional(),
    rope_theta: z.number().optional(),
    partial_rotary_factor: z.number().optional(),
  })
  .nullish();

/** The defaults are those of transformers. */
const configSchema = z.object({
  hidden_size: z.int(),
  intermediate_size: z.int(),
  num_hidden_layers: llamaConfigSchema.shape.n_layers,
  num_attention_heads: z.int(),
  num_key_value_heads: z.int().nullish(),
  head_dim: z.int().nullish(),
  vocab_size: z.int(),
  max_position_embeddings: z.int(),
  original_max_position_embeddings: z.int().optional(),
  rms_norm_eps: z.number().default(1e-6),
  tie_word_embeddings: z.boolean().default(false),
  rope_theta: z.number().default(10_000),
  partial_rotary_factor: z.number().nullish(),
  rope_parameters: ropeSchema,
  rope_scaling: ropeSchema,
  hidden_act: z.string().default('silu'),
  attention_bias: z.boolean().default(false),
  mlp_bias: z.boolean().default(false),
  sliding_window: z.int().nullish(),
  use_sliding_window: z.boolean().default(false),
  max_window_layers: z.int().default(28),
  layer_types: z.array(z.string()).nullish(),
  is_causal: z.boolean().default(true),
  quantization_config: z.unknown().optional(),
  per_layer_config: z.unknown().optional(),
  auto_map: z.record(z.string(), z.unknown()).nullish(),
});
type Stated = z.output<typeof configSchema>;

/** In transformers the older key wins, unless it is empty. */
function ropeOf({ rope_scaling, rope_parameters }: Stated): NonNullable<Stated['rope_scaling']> {
  return (Object.keys(rope_scaling ?? {}).length > 0 ? rope_scaling : rope_parameters) ?? {};
}

const scalingOf = (stated: Stated): string => ropeOf(stated).rope_type ?? ropeOf(stated).type ?? 'default';

/** Other families, and other heads on these, share their keys and the names of their weights. */
function architectureOf({ model_type, architectures }: Tree, path: string): Architecture {
  const classes = [architectures ?? []].flat();
  // The first Llamas spelt it LLaMAForCausalLM.
  const isClassOf = (name: Architecture, given: unknown): boolean =>
    typeof given === 'string' && given.toLowerCase() === FAMILIES[name].className.toLowerCase();
  const stated =
    model_type ?? ARCHITECTURES.find((name) => isClassOf(name, classes[0])) ?? classes[0] ?? 'llama';
  const known = ARCHITECTURES.find((name) => name === stated);
  const other = known
    ? classes.find((given) => !ARCHITECTURES.some((name) => isClassOf(name, given)))
    : stated;
  if (known && other === undefined) return known;
  throw new UserError(
    `${path} is of a ${JSON.stringify(other)} model. Millrace loads only the causal language models ${ARCHITECTURES.join(', ')}.`,
  );
}

function unsupported(stated: Stated, architecture: Architecture): string | undefined {
  const { hidden_act, layer_types, auto_map } = stated;
  const [rope, scaling] = [ropeOf(stated), scalingOf(stated)];
  if (!['default', 'llama3'].includes(scaling)) return `the rotary scaling "${scaling}"`;
  if (Object.values(rope).some(isTree)) return 'rope_parameters for each type of layer';
  if ((rope.partial_rotary_factor ?? stated.partial_rotary_factor ?? 1) !== 1)
    return 'a partial_rotary_factor';
  if (!['silu', 'swish'].includes(hidden_act)) return `the hidden_act "${hidden_act}"`;
  if (!stated.is_causal) return 'attention in both directions (is_causal)';
  if (auto_map?.AutoModelForCausalLM) return 'a network in Python code of its own (auto_map)';
  // transformers takes such a file for another family's.
  if (architecture === 'mistral' && layer_types !== undefined) return 'layer_types, as in Ministral';
  const slides = architecture !== 'llama' && stated.use_sliding_window && stated.sliding_window;
  const layer = layer_types?.find((type) => type !== FULL && !(slides && type === SLIDING));
  if (layer) return `the layer type "${layer}"${layer === SLIDING ? ' with no window in use' : ''}`;
  // Qwen2 has its biases whatever the file says.
  if (stated.attention_bias && architecture !== 'qwen2') return 'attention_bias';
  return (['mlp_bias', 'quantization_config', 'per_layer_config'] as const).find((key) => stated[key]);
}

function windowIn(stated: Stated, architecture: Architecture): Partial<LlamaConfig> {
  const { sliding_window, layer_types, max_window_layers } = stated;
  if (typeof sliding_window !== 'number' || architecture === 'llama') return {};
  if (architecture === 'mistral') return { sliding_window };
  const sliding_layers = Array.from({ length: stated.num_hidden_layers }, (_, layer) => layer).filter(
    (layer) => (layer_types ? layer_types[layer] === SLIDING : layer >= max_window_layers),
  );
  return stated.use_sliding_window && sliding_layers.length > 0 ? { sliding_window, sliding_layers } : {};
}

function scalingIn(stated: Stated, path: string): Partial<LlamaConfig> {
  if (scalingOf(stated) !== 'llama3') return {};
  const rope = ropeOf(stated);
  const original_max_position_embeddings =
    stated.original_max_position_embeddings ??
    rope.original_max_position_embeddings ??
    stated.max_position_embeddings;
  const rope_scaling = { ...rope, original_max_position_embeddings };
  return parseSettings(z.object({ rope_scaling: ropeScalingSchema }), { rope_scaling }, () => path);
}

function llamaConfigOf(json: Tree, path: string): LlamaConfig {
  const architecture = architectureOf(json, path);
  const stated = parseSettings(configSchema, { ...FAMILIES[architecture].defaults, ...json }, () => path);
  const feature = unsupported(stated, architecture);
  if (feature) throw new UserError(`${path} asks for ${feature}, which Millrace's Llama does not have.`);
  const { hidden_size: dim, num_attention_heads: n_heads, head_dim } = stated;
  return completeConfig({
    dim,
    hidden_dim: stated.intermediate_size,
    n_layers: stated.num_hidden_layers,
    n_heads,
    n_kv_heads: stated.num_key_value_heads ?? undefined,
    vocab_size: stated.vocab_size,
    max_seq_len: stated.max_position_embeddings,
    tied: stated.tie_word_embeddings,
    rope_theta: ropeOf(stated).rope_theta ?? stated.rope_theta,
    norm_eps: stated.rms_norm_eps,
    ...(architecture !== 'llama' && { architecture }),
    ...(head_dim && head_dim * n_heads !== dim && { head_dim }),
    ...scalingIn(stated, path),
    ...windowIn(stated, architecture),
  });
}

/** Published files have odd ones, such as -1, which pass through as they are. */
const id = z.int().nullish();
const tokenIdsSchema = z.object({
  bos_token_id: id,
  eos_token_id: id.or(z.array(z.int())),
  pad_token_id: id,
});

/** `metadata` keeps the ids of the special tokens for an export. */
export async function readHuggingFaceConfig(
  path: string,
): Promise<{ config: LlamaConfig; metadata: Metadata }> {
  const json = await readJson(path);
  if (!isTree(json)) throw new UserError(`${path} is missing or is not JSON.`);
  const config = llamaConfigOf(json, path);
  return { config, metadata: { token_ids: JSON.stringify(parseSettings(tokenIdsSchema, json, () => path)) } };
}

/** Those of the config.json that the weights came with, if they came with one. */
export function storedTokenIds(metadata: Metadata = {}): z.output<typeof tokenIdsSchema> | undefined {
  return tokenIdsSchema.safeParse(parseJson(metadata.token_ids ?? '')).data;
}

function windowKeys(config: LlamaConfig): Tree {
  const { architecture = 'llama', sliding_window = null, n_layers } = config;
  if (architecture === 'llama') return {};
  if (architecture === 'mistral') return { sliding_window };
  const layer_types = Array.from({ length: n_layers }, (_, layer) =>
    slidingWindowOf(config, layer) ? SLIDING : FULL,
  );
  const max_window_layers = layer_types.lastIndexOf(FULL) + 1;
  return { use_sliding_window: sliding_window !== null, sliding_window, max_window_layers, layer_types };
}

/** In the keys that both transformers 4 and 5 read. */
export function huggingFaceConfigOf(config: LlamaConfig): Tree {
  const { architecture = 'llama', rope_scaling } = config;
  return {
    architectures: [FAMILIES[architecture].className],
    model_type: architecture,
    hidden_size: config.dim,
    intermediate_size: config.hidden_dim,
    num_hidden_layers: config.n_layers,
    num_attention_heads: config.n_heads,
    num_key_value_heads: config.n_kv_heads,
    head_dim: headWidthOf(config),
    vocab_size: config.vocab_size,
    max_position_embeddings: config.max_seq_len,
    rms_norm_eps: config.norm_eps,
    rope_theta: config.rope_theta,
    ...(rope_scaling && { rope_scaling: { rope_type: 'llama3', ...rope_scaling } }),
    ...windowKeys(config),
    tie_word_embeddings: config.tied,
    hidden_act: 'silu',
  };
}
