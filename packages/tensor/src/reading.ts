// Getting values back from a device. On a GPU a read waits for all the work before it, so a loop reads seldom.
import * as tf from '@tensorflow/tfjs';
import { currentBackend } from './backends/backend.js';

export function readsAreCostly(): boolean {
  return currentBackend().queuesWork ?? false;
}

/** Await this between steps: it keeps a loop that reads nothing one step ahead of the device, and no more. */
export async function keepPace(): Promise<void> {
  await currentBackend().keepPace?.();
}

/** The values of the tensor that `compute` makes. Every tensor that it makes is released. */
export async function valuesOf(compute: () => tf.Tensor): Promise<Float32Array> {
  const tensor = tf.tidy(compute);
  try {
    return await tensor.data<'float32'>();
  } finally {
    tensor.dispose();
  }
}

/** Reads a tensor into `target`. On the CPU that is one copy, and nothing is allocated. */
export async function copyOut(tensor: tf.Tensor, target: Float32Array): Promise<void> {
  target.set(currentBackend().peek?.(tensor) ?? (await tensor.data<'float32'>()));
}
