// candle's checkpoint.safetensors: our own names and rotary pairs, always with a head, and no configuration.
import { safetensorsPieces } from '../formats/safetensors.js';
import { haveSameValues } from '../formats/stored-file.js';
import type { Metadata, NamedArray, Weights } from '../weights.js';
import { EMBEDDING, HEAD, type LlamaConfig, metadataOf, storedConfig } from './config.js';
import { requireLlama2 } from './llama2c.js';

/** Without the rotary tables that some writers store, and without a head that only repeats the embedding. */
export function trainedWeights(weights: Weights, metadata?: Metadata): Weights {
  const [table, head] = [EMBEDDING, HEAD].map((name) => weights.get(name));
  const isTied = storedConfig(metadata)?.tied ?? (table && head && haveSameValues(table, head));
  return new Map(
    [...weights].filter(([name]) => !/^rot\.|\.inv_freq$/.test(name) && !(isTied && name === HEAD)),
  );
}

export function toCandle(weights: Weights, config: LlamaConfig): Iterable<Buffer> {
  requireLlama2(config, 'candle');
  const head = weights.get(config.tied ? EMBEDDING : HEAD) as NamedArray;
  return safetensorsPieces(new Map(weights).set(HEAD, head), metadataOf(config));
}
