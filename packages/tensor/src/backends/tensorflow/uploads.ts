// Keeps constants from being uploaded in every step. An upload waits for all the work before it on the card.
import type { Binding } from './binding.js';

/** A step uses a few dozen. Those that change with the step, such as the rate, push out the least used. */
const MOST_SCALARS = 256;

/** Uploads each float scalar once, and hands out views of it. An update alone has some ten for each parameter. */
export function withScalarsKept(binding: Binding): Binding {
  const kept = new Map<number, number>();
  function createTensor(shape: number[], dtype: number, values: ArrayBufferView): number {
    // A Map takes 0 and -0 for one key.
    if (shape.length > 0 || !(values instanceof Float32Array) || Object.is(values[0], -0))
      return binding.createTensor(shape, dtype, values);
    const id = kept.get(values[0]) ?? binding.createTensor(shape, dtype, values.slice());
    kept.delete(values[0]);
    kept.set(values[0], id);
    if (kept.size > MOST_SCALARS) {
      const [[value, oldest]] = kept;
      kept.delete(value);
      binding.deleteTensor(oldest);
    }
    return binding.executeOp('Identity', [], [id], 1)[0].id;
  }
  return Object.create(binding, { createTensor: { value: createTensor } }) as Binding;
}
