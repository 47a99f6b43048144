// Builds a Llama from the settings, the data and the weights that it will be given, and checks that they agree.
import { UserError } from '@millrace/core';
import { tokensAbout } from '@millrace/core/internal';
import { type Tokenizer, tokenizerOfMetadata, tokenizerOfShards } from '@millrace/ingest';
import { tokenizerMetadata } from '@millrace/ingest/internal';
import { Llama, type Metadata, type Weights } from '@millrace/models';
import {
  completeLlamaConfig,
  heldInBf16,
  type LlamaConfig,
  llamaParameterCount,
  llamaSizesOf,
  llamaWeightName,
  storedLlamaConfig,
} from '@millrace/models/internal';
import { readsAreCostly } from '@millrace/tensor/internal';
import type { Sources } from '../recipe.js';
import { requireRoomForWeights } from '../training/memory-check.js';
import { loraFor, usesLora } from './lora.js';
import { type LlamaSettings, NEW_NETWORK } from './settings.js';
import { commonTokenizer, tokenizerBeside } from './tokenizer.js';
import { conversationWindow, windowFor } from './window.js';

/** The context of candle's only configuration. */
const CANDLE_CONTEXT = 256;

export function recogniseLlama(weights: Weights, metadata: Metadata): object | undefined {
  const sizes = llamaSizesOf(weights);
  // The context is left open, since a shorter one suits the same weights.
  return sizes && { ...storedLlamaConfig(metadata), ...sizes, max_seq_len: undefined };
}

async function fromScratch(settings: LlamaSettings, sources: Sources): Promise<Llama> {
  const [{ model, data, seed }, { log }, shards] = [settings, sources, await sources.shards()];
  const tokenizer = await tokenizerOfShards(shards);
  if (tokenizer && tokenizer.size !== (model.vocab_size ?? tokenizer.size))
    log.info(`The vocabulary is that of the data's tokenizer: ${tokenizer.size}, not ${model.vocab_size}.`);
  const largest = tokensAbout(shards).segments.reduce(
    (most, { largest_id }) => Math.max(most, largest_id),
    0,
  );
  const {
    n_heads = NEW_NETWORK.n_heads,
    max_seq_len = data.window ?? (await conversationWindow(shards)) ?? NEW_NETWORK.max_seq_len,
    dropout,
    init: start,
  } = model;
  const vocab_size = tokenizer?.size ?? model.vocab_size ?? largest + 1;
  const config = completeLlamaConfig({ ...model, n_heads, max_seq_len, vocab_size });
  requireRoomForWeights(4 * llamaParameterCount(config));
  return new Llama(config, {
    seed,
    start,
    dropout,
    window: await windowFor(settings, max_seq_len, sources),
    metadata: tokenizer && tokenizerMetadata(tokenizer),
  });
}

export interface Described {
  readonly config: LlamaConfig;
  readonly tokenizer?: Tokenizer;
  /** What is stored with the weights, besides the configuration. */
  readonly metadata: Metadata;
}

/** The network that given weights belong to. */
export async function describeLlama(settings: LlamaSettings, sources: Required<Sources>): Promise<Described> {
  const { log } = sources;
  const { path, state } = sources.weights;
  const [sizes, stored] = [llamaSizesOf(state.weights), storedLlamaConfig(state.metadata)];
  if (!sizes) throw new UserError(`${path} does not hold the weights of a Llama.`);
  const given = Object.fromEntries(Object.entries(settings.model).filter(([, value]) => value !== undefined));
  const model = { ...stored, ...(given as typeof settings.model), vocab_size: sizes.vocab_size };
  const { n_heads, max_seq_len = CANDLE_CONTEXT } = model;
  if (n_heads === undefined) {
    throw new UserError(
      `${path} stores no configuration, and its shapes do not show how many heads it has. ` +
        "For candle's own model add --preset tiny; for another, --set model.n_heads=N and --set model.max_seq_len=N.",
    );
  }
  if (stored && stored.n_heads !== n_heads)
    throw new UserError(`${path} has ${stored.n_heads} heads, so model.n_heads cannot be ${n_heads}.`);
  if (stored && max_seq_len > stored.max_seq_len)
    log.warn(`${path} was trained on ${stored.max_seq_len} tokens at a time, not ${max_seq_len}.`);
  const keyRows = state.weights.get(llamaWeightName(0, 'key'))?.shape[0] ?? sizes.dim;
  const n_kv_heads = model.n_kv_heads ?? Math.ceil(keyRows / (model.head_dim ?? sizes.dim / n_heads));

  const own =
    (await tokenizerOfMetadata(state.metadata)) ??
    (await tokenizerBeside(sources.weights, sizes.vocab_size, log));
  const tokenizer =
    sources.purpose === 'use'
      ? own
      : await commonTokenizer(own, sizes.vocab_size, await sources.shards(), log);
  const token_ids = state.metadata?.token_ids;
  return {
    config: completeLlamaConfig({ ...model, n_heads, n_kv_heads, max_seq_len }),
    tokenizer,
    metadata: { ...(token_ids && { token_ids }), ...(tokenizer && tokenizerMetadata(tokenizer)) },
  };
}

export async function createLlama(settings: LlamaSettings, sources: Sources): Promise<Llama> {
  const { weights } = sources;
  if (!weights && usesLora(settings.lora))
    throw new UserError('LoRA adapts weights that are already trained. Name them with --init.');
  if (!weights) return fromScratch(settings, sources);
  const { config, metadata, tokenizer } = await describeLlama(settings, { ...sources, weights });
  const window = await windowFor(settings, config.max_seq_len, sources);
  // The least that they can take, before they are read through to see whether bf16 holds them.
  if (sources.onlyPredicts || usesLora(settings.lora)) requireRoomForWeights(2 * llamaParameterCount(config));
  // A GPU widens a bf16 matrix before each product, which would slow generation down.
  const mayHoldInBf16 = sources.onlyPredicts && !readsAreCostly();
  const lora =
    (await loraFor(settings.lora, { ...sources, weights }, config.vocab_size, tokenizer)) ??
    (mayHoldInBf16 ? heldInBf16(config, weights.state.weights) : undefined);
  requireRoomForWeights((lora ? 2 : 4) * llamaParameterCount(config), !lora && sources.purpose === 'train');
  const { seed, model } = settings;
  return new Llama(config, { seed, start: 'zeros', dropout: model.dropout, window, metadata, lora });
}
