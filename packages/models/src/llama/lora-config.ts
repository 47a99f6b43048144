// What LoRA adds to a Llama: a weight W becomes W + (alpha / rank) B A, and the rows of some tokens get a difference.
// The adapters have PEFT's names.
import { parseJson } from '@millrace/core/internal';
import { z } from 'zod';
import type { Metadata } from '../weights.js';
import { EMBEDDING, HEAD, type LayerPart, layerLayout, type LlamaConfig, nameOf } from './config.js';

const PARTS = {
  q_proj: 'query',
  k_proj: 'key',
  v_proj: 'value',
  o_proj: 'output',
  gate_proj: 'gate',
  up_proj: 'up',
  down_proj: 'down',
} satisfies Record<string, LayerPart>;
export const LORA_TARGETS = Object.keys(PARTS) as (keyof typeof PARTS)[];

export const loraConfigSchema = z.object({
  rank: z.int().min(1).max(1024),
  alpha: z.number().positive(),
  targets: z.array(z.enum(LORA_TARGETS)).min(1),
  /** The ids whose rows of the embedding and the head are trained. */
  tokens: z.array(z.int().min(0)),
  /** The checksum of the frozen weights. */
  base: z.string(),
});
export type LoraConfig = Readonly<z.infer<typeof loraConfigSchema>>;

export function storedLora(metadata: Metadata = {}): LoraConfig | undefined {
  return loraConfigSchema.safeParse(parseJson(metadata.lora ?? '')).data;
}

const beside = (weight: string, name: string): string => weight.replace(/weight$/, name);

/** Of A [rank, inputs], of B [outputs, rank], and of the tokens' differences [tokens, d]. */
export const adapterNames = (weight: string): { down: string; up: string; rows: string } => ({
  down: beside(weight, 'lora_A.weight'),
  up: beside(weight, 'lora_B.weight'),
  rows: beside(weight, 'trainable_tokens_delta'),
});

export function adapterLayout(
  config: LlamaConfig,
  { rank, targets, tokens }: LoraConfig,
): Map<string, number[]> {
  const [layout, shapes] = [new Map<string, number[]>(), layerLayout(config)];
  for (let layer = 0; layer < config.n_layers; layer++) {
    for (const target of targets) {
      const [outputs, inputs] = shapes.get(PARTS[target]) as number[];
      const { down, up } = adapterNames(nameOf(layer, PARTS[target]));
      layout.set(down, [rank, inputs]).set(up, [outputs, rank]);
    }
  }
  if (tokens.length === 0) return layout;
  for (const table of config.tied ? [EMBEDDING] : [EMBEDDING, HEAD])
    layout.set(adapterNames(table).rows, [tokens.length, config.dim]);
  return layout;
}
