// The angles by which a Llama's queries and keys turn.
import { rotaryTurns } from '@millrace/tensor';
import { headWidthOf, type LlamaConfig } from './config.js';

/** Llama 3 divides the frequency of each pair: by `factor` for long waves, by 1 for short ones, and by a blend between. */
export function frequencyDivisors(config: LlamaConfig): Float32Array | undefined {
  if (!config.rope_scaling) return undefined;
  const { factor, low_freq_factor: low, high_freq_factor: high } = config.rope_scaling;
  const context = config.rope_scaling.original_max_position_embeddings;
  const pairs = headWidthOf(config) / 2;
  return Float32Array.from({ length: pairs }, (_, pair) => {
    const waves = context / (2 * Math.PI * config.rope_theta ** (pair / pairs));
    const kept = waves >= high ? 1 : Math.max(0, (waves - low) / (high - low));
    return 1 / (kept + (1 - kept) / factor);
  });
}

const FEWEST_POSITIONS = 256;

/** Gives a table for at least so many positions, up to the context. It grows with use: few reach a context of 131,072. */
export function rotaryTable(config: LlamaConfig): (positions: number) => Float32Array {
  const width = headWidthOf(config);
  let turns: Float32Array = new Float32Array();
  return (positions) => {
    const length = Math.min(
      config.max_seq_len,
      Math.max(FEWEST_POSITIONS, 2 ** Math.ceil(Math.log2(positions))),
    );
    if (turns.length < length * width)
      turns = rotaryTurns(length, width, config.rope_theta, frequencyDivisors(config));
    return turns;
  };
}
