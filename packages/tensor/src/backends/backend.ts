// The contract between the operations and a device. Shared code asks a backend for these things, and never which it is.
import * as tf from '@tensorflow/tfjs';
import type { Recording, Track } from '../replay/recording.js';
import type { Kernels } from './kernel.js';

/** What a tfjs backend of ours adds to `tf.KernelBackend`. */
export interface Backend {
  /** An operation that is not here runs its portable form. */
  readonly kernels: Kernels;
  /** Whether work runs behind the program, so that a read waits for all that came before it. */
  readonly queuesWork: boolean;
  /** Whether this hardware multiplies faster under `withPrecision('bf16')`. No unless given. */
  readonly hasFastBf16?: boolean;
  /** A float32 tensor whose values a kernel must write, all of them. */
  allocate(shape: number[]): tf.TensorInfo;
  /** Host memory for a tensor that kernels will update in place. Any new array unless given. */
  hostArray?(length: number): Float32Array;
  /** Whether other tensors or the user may see a tensor's memory, besides those that `refCount` counts. */
  isAliased?(tensor: tf.TensorInfo): boolean;
  /** A tensor's values, not copied, if they can be had with no wait. */
  peek?(tensor: tf.TensorInfo): Float32Array | undefined;
  /** Starts what is queued, and resolves when the work from before the last call is done. */
  keepPace?(): Promise<void>;
  /** @internal Starts writing down its work for a replay, if it can. `track` is that until it stops. */
  readonly startTrack?: (recording: Recording) => Track;
  /** @internal */
  readonly track?: Track;
}

/** Of one of tfjs's own backends, all of the contract is missing. */
export const currentBackend = (): tf.KernelBackend & Partial<Backend> => tf.backend();

/** Calls `work` with float32 tensors of these shapes, which are released afterwards. */
export function withScratch<T>(
  backend: tf.KernelBackend & Backend,
  shapes: number[][],
  work: (...tensors: tf.TensorInfo[]) => T,
): T {
  const tensors: tf.TensorInfo[] = [];
  try {
    for (const shape of shapes) tensors.push(backend.allocate(shape));
    return work(...tensors);
  } finally {
    for (const { dataId } of tensors) backend.disposeData(dataId);
  }
}

export const sizeOf = ({ shape }: { readonly shape: number[] }): number => tf.util.sizeFromShape(shape);
