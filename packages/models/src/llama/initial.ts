import { constant, normal, type Parameter } from '../initial.js';
import { EMBEDDING, LAYER_PARTS, type LlamaConfig, llamaLayout } from './config.js';

export type LlamaStart = 'llama2.c' | 'candle';

function deviationOf(name: string, inputs: number, { n_layers }: LlamaConfig, start: LlamaStart): number {
  if (start === 'candle') return name === EMBEDDING ? 1 : Math.sqrt(2 / inputs);
  // The two that write into the residual stream start smaller. llama2.c shrinks `up` where it meant `down`.
  const writes = name.includes(LAYER_PARTS.output) || name.includes(LAYER_PARTS.down);
  return writes ? 0.02 / Math.sqrt(2 * n_layers) : 0.02;
}

/** Ones for a norm's gain, zeros for a bias, and normal values for a matrix. */
export function llamaParameters(config: LlamaConfig, start: LlamaStart): Parameter[] {
  return [...llamaLayout(config)].map(([name, shape]) => [
    name,
    shape,
    shape.length === 1
      ? constant(name.endsWith('.bias') ? 0 : 1)
      : normal(deviationOf(name, shape[1], config, start)),
  ]);
}
