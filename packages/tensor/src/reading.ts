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

/** On the CPU this is the tensor's own memory: do not write to it, or keep it longer than the tensor. */
export async function viewValues(tensor: tf.Tensor): Promise<Float32Array> {
  return currentBackend().peek?.(tensor) ?? tensor.data<'float32'>();
}
