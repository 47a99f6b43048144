import type * as tf from '@tensorflow/tfjs';
import type { Machine } from '../primitives/primitives.js';

export type Info = tf.TensorInfo;

/**
 * One of TensorFlow.js's kernels on primitives. Its inputs are float32, int32 or bool. It gives `undefined` for a case
 * that it leaves to tfjs's JavaScript, such as one that is an error there.
 */
export type StockKernel = (
  machine: Machine,
  inputs: Record<string, Info>,
  attributes: never,
) => Info | Info[] | undefined;
export type StockKernels = Record<string, StockKernel>;

/** Another tensor on the same memory. */
export function shared(machine: Machine, { dataId, dtype }: Info, shape: number[]): Info {
  machine.incRef(dataId);
  return { dataId, dtype, shape };
}

/** Calls `work` with a tensor that is released afterwards. */
export function using<T>(machine: Machine, tensor: Info, work: (tensor: Info) => T): T {
  try {
    return work(tensor);
  } finally {
    machine.disposeData(tensor.dataId);
  }
}

export const isFloat = ({ dtype }: Info): boolean => dtype === 'float32';
export const isEmpty = ({ shape }: Info): boolean => shape.includes(0);
