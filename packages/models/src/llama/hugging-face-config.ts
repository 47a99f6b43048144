// A Hugging Face config.json as a Llama's sizes. What would compute otherwise than in transformers is refused by name.
import { UserError } from '@millrace/core';
import { isTree, parseSettings, readJson, type Tree } from '@millrace/core/internal';
import { z } from 'zod';
import { completeConfig, type LlamaConfig } from './config.js';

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
  num_hidden_layers: z.int(),
  num_attention_heads: z.int(),
  num_key_value_heads: z.int().nullish(),
  head_dim: z.int().nullish(),
  vocab_size: z.int(),
  max_position_embeddings: z.int().default(2048),
  rms_norm_eps: z.number().default(1e-6),
  tie_word_embeddings: z.boolean().default(false),
  rope_theta: z.number().default(10_000),
  partial_rotary_factor: z.number().nullish(),
  rope_parameters: ropeSchema,
  rope_scaling: ropeSchema,
  hidden_act: z.string().default('silu'),
  attention_bias: z.boolean().default(false),
  mlp_bias: z.boolean().default(false),
  quantization_config: z.unknown().optional(),
});
type Stated = z.output<typeof configSchema>;

/** In transformers the older key wins, unless it is empty. */
function ropeOf({ rope_scaling, rope_parameters }: Stated): NonNullable<Stated['rope_scaling']> {
  return (Object.keys(rope_scaling ?? {}).length > 0 ? rope_scaling : rope_parameters) ?? {};
}

/** Other families share Llama's keys and the names of its weights. */
function otherFamily({ model_type, architectures }: Tree): unknown {
  if (model_type !== undefined) return model_type === 'llama' ? undefined : model_type;
  return [architectures ?? []].flat().find((name) => !/^"llama/i.test(JSON.stringify(name)));
}

function unsupported(stated: Stated): string | undefined {
  const { head_dim, hidden_size, num_attention_heads, hidden_act } = stated;
  const rope = ropeOf(stated);
  const scaling = rope.rope_type ?? rope.type ?? 'default';
  if (scaling !== 'default') return `the rotary scaling "${scaling}"`;
  if ((rope.partial_rotary_factor ?? stated.partial_rotary_factor ?? 1) !== 1)
    return 'a partial_rotary_factor';
  if (head_dim && head_dim * num_attention_heads !== hidden_size)
    return `a head_dim of ${head_dim}, and not hidden_size / num_attention_heads`;
  if (!['silu', 'swish'].includes(hidden_act)) return `the hidden_act "${hidden_act}"`;
  return (['attention_bias', 'mlp_bias', 'quantization_config'] as const).find((key) => stated[key]);
}

export async function readHuggingFaceConfig(path: string): Promise<LlamaConfig> {
  const json = await readJson(path);
  if (!isTree(json)) throw new UserError(`${path} is missing or is not JSON.`);
  const family = otherFamily(json);
  if (family !== undefined)
    throw new UserError(`${path} is of a ${JSON.stringify(family)} model, and Millrace loads only "llama".`);
  const stated = parseSettings(configSchema, json, () => path);
  const feature = unsupported(stated);
  if (feature) throw new UserError(`${path} asks for ${feature}, which Millrace's Llama does not have.`);
  return completeConfig({
    dim: stated.hidden_size,
    hidden_dim: stated.intermediate_size,
    n_layers: stated.num_hidden_layers,
    n_heads: stated.num_attention_heads,
    n_kv_heads: stated.num_key_value_heads ?? undefined,
    vocab_size: stated.vocab_size,
    max_seq_len: stated.max_position_embeddings,
    tied: stated.tie_word_embeddings,
    rope_theta: ropeOf(stated).rope_theta ?? stated.rope_theta,
    norm_eps: stated.rms_norm_eps,
  });
}
