// The plain weights that a base and its adapters come to, made a tensor at a time and on no device.
import { createHash } from 'node:crypto';
import { fromBf16, toBf16 } from '../formats/element-types.js';
import { deferredArray, type NamedArray, valuesOf, type Weights } from '../weights.js';
import { adapterNames, type LoraConfig } from './lora-config.js';

/** Of names, shapes and values, so it is the same whichever files the weights are in. */
export function checksumOfWeights(weights: Weights): string {
  const hash = createHash('sha256');
  for (const name of [...weights.keys()].sort()) {
    const array = weights.get(name) as NamedArray;
    hash.update(JSON.stringify([name, array.shape])).update(valuesOf(array));
  }
  return hash.digest('hex');
}

/** Four ranks in each pass over a row take a third of the time of one. */
function addProduct(weight: Float32Array, up: Float32Array, down: NamedArray, scale: number): void {
  const [rank, inputs] = down.shape;
  const a = new Float32Array((rank + 3) * inputs);
  a.set(valuesOf(down));
  for (let row = 0; row * inputs < weight.length; row++) {
    const factor = (r: number): number => (r < rank ? scale * up[row * rank + r] : 0);
    for (let r = 0; r < rank; r += 4) {
      const [b0, b1, b2, b3] = [factor(r), factor(r + 1), factor(r + 2), factor(r + 3)];
      for (let to = row * inputs, i = r * inputs, end = i + inputs; i < end; i++, to++)
        weight[to] += b0 * a[i] + b1 * a[i + inputs] + b2 * a[i + 2 * inputs] + b3 * a[i + 3 * inputs];
    }
  }
}

/** The base's matrices are rounded to bf16 first, as they were in training. */
export function mergeAdapters(
  base: Weights,
  adapters: Weights,
  { alpha, rank, tokens }: LoraConfig,
): Weights {
  function merged(name: string, array: NamedArray): Float32Array {
    const weight = fromBf16(toBf16(valuesOf(array)));
    const [down, up, rows] = Object.values(adapterNames(name)).map((own) => adapters.get(own));
    if (down && up) addProduct(weight, valuesOf(up), down, alpha / rank);
    const width = array.shape[1];
    if (rows)
      valuesOf(rows).forEach(
        (value, i) => (weight[tokens[Math.floor(i / width)] * width + (i % width)] += value),
      );
    return weight;
  }
  return new Map(
    [...base].map(([name, array]) => [
      name,
      array.shape.length === 2 ? deferredArray(array.shape, () => merged(name, array)) : array,
    ]),
  );
}
