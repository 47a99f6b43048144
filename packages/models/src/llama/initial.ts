import { randomFor } from '@millrace/core';
import { normalPair } from '../normal.js';
import { sizeOf } from '../weights.js';
import { EMBEDDING, LAYER_PARTS, type LlamaConfig } from './config.js';

export type LlamaStart = 'llama2.c' | 'candle';

function deviationOf(name: string, inputs: number, { n_layers }: LlamaConfig, start: LlamaStart): number {
  if (start === 'candle') return name === EMBEDDING ? 1 : Math.sqrt(2 / inputs);
  // The two that write into the residual stream start smaller. llama2.c shrinks `up` where it meant `down`.
  const writes = name.includes(LAYER_PARTS.output) || name.includes(LAYER_PARTS.down);
  return writes ? 0.02 / Math.sqrt(2 * n_layers) : 0.02;
}

/** Ones for a norm's gain, and normal values for a matrix. */
export function initialValues(
  name: string,
  shape: readonly number[],
  config: LlamaConfig,
  start: LlamaStart,
  seed: number,
): Float32Array {
  const values = new Float32Array(sizeOf(shape));
  if (shape.length === 1) return values.fill(1);
  const [random, deviation] = [randomFor(seed, 'initial', name), deviationOf(name, shape[1], config, start)];
  for (let i = 0; i < values.length; i += 2) {
    const pair = normalPair(random);
    values[i] = deviation * pair[0];
    values[i + 1] = deviation * pair[1];
  }
  return values;
}
