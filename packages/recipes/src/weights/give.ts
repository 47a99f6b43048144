// Puts opened weights into the network that was built for them.
import { Llama, loadWeights, type Model } from '@millrace/models';
import { valuesOf } from '@millrace/models/internal';
import type { OpenWeights } from './open.js';

export function giveWeights(network: Model, { path, state, adapted }: OpenWeights): void {
  if (!(network instanceof Llama && network.lora))
    return loadWeights(network.parameters, state.weights, path);
  // Such a network took its base when it was built. It may train more tokens than the adapters did, from zero.
  if (!adapted) return;
  const adapters = new Map(adapted.adapters);
  for (const [name, { shape, size }] of network.parameters) {
    const earlier = adapters.get(name);
    if (!name.endsWith('trainable_tokens_delta')) continue;
    const values = new Float32Array(size);
    if (earlier) values.set(valuesOf(earlier).subarray(0, size));
    adapters.set(name, { shape, values });
  }
  loadWeights(network.parameters, adapters, path);
}
