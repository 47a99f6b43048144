// Generation waits for memory, and published weights are bf16. Held that way they take half the memory to store and to
// read, and give the same logits.
import { isExactInBf16 } from '../formats/encodings.js';
import type { Weights } from '../weights.js';
import { type LlamaConfig, llamaMisfit } from './config.js';
import type { LlamaOptions } from './llama.js';

/** The `lora` option of a network with no adapters, and so no parameters. Nothing if a matrix would be rounded. */
export function heldInBf16(config: LlamaConfig, base: Weights): LlamaOptions['lora'] {
  if (
    llamaMisfit(config, base) ||
    [...base.values()].some((array) => array.shape.length === 2 && !isExactInBf16(array))
  )
    return undefined;
  return { config: { rank: 1, alpha: 1, targets: [], tokens: [], base: '' }, base };
}
