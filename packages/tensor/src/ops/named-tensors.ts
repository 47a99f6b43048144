import type * as tf from '@tensorflow/tfjs';

/** An operation's tensors. A name stands for one, for a list, or for one that is left out. */
export type Named = Readonly<Record<string, tf.Tensor | tf.Tensor[] | undefined>>;

export function mapNamed(tensors: Named, change: (tensor: tf.Tensor) => tf.Tensor): Named {
  const changed: Record<string, Named[string]> = {};
  for (const name in tensors) {
    const value = tensors[name];
    changed[name] = Array.isArray(value) ? value.map(change) : value && change(value);
  }
  return changed;
}

/** A list's tensors get its name and their number. */
export function flatten(tensors: Named): Record<string, tf.Tensor> {
  const flat: Record<string, tf.Tensor> = {};
  for (const name in tensors) {
    const value = tensors[name];
    if (Array.isArray(value)) value.forEach((tensor, i) => (flat[name + i] = tensor));
    else if (value) flat[name] = value;
  }
  return flat;
}
