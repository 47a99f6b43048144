// A kernel is one backend's arithmetic for one operation. Its tensors are checked and allocated before it is called.
import type * as tf from '@tensorflow/tfjs';
import type { Operation } from '../ops/operation.js';
import type { Backend } from './backend.js';

/** The same names, with what a backend needs to find each tensor's memory. */
export type Buffers<Tensors> = {
  readonly [Name in keyof Tensors]: Tensors[Name] extends readonly tf.Tensor[]
    ? readonly tf.TensorInfo[]
    : Tensors[Name] extends tf.Tensor
      ? tf.TensorInfo
      : tf.TensorInfo | undefined;
};

export interface ForwardPass {
  /** Whether a backward pass may follow. */
  readonly isRecording: boolean;
  /** Allocates a tensor of the kernel's own, which lasts until the backward pass. */
  readonly keep: (shape: number[]) => tf.TensorInfo;
}

export interface BackwardPass<Inputs> {
  readonly outputGradient: tf.TensorInfo;
  /** Where `output` is a list. */
  readonly outputGradients: readonly tf.TensorInfo[];
  /** Room for each input's gradient. */
  readonly gradients: Buffers<Inputs>;
  /** A gradient that is not needed may be left unwritten. One of a list is named with its number. */
  readonly needs: (input: `${keyof Inputs & string}${number | ''}`) => boolean;
  /** What the forward pass kept, in order. */
  readonly kept: readonly tf.TensorInfo[];
}

export interface Kernel<Device, Inputs, Attributes, Made> {
  /** False leaves a case to the portable form. */
  accepts?(backend: Device, inputs: Buffers<Inputs>, attributes: Attributes): boolean;
  forward(backend: Device, tensors: Buffers<Inputs & Made>, attributes: Attributes, pass: ForwardPass): void;
  /** Not needed where the operation has a `gradient` of its own, or none. */
  backward?(
    backend: Device,
    tensors: Buffers<Inputs & Made>,
    attributes: Attributes,
    pass: BackwardPass<Inputs>,
  ): void;
}

export type KernelEntry = readonly [operation: object, kernel: Kernel<unknown, object, unknown, object>];
export type Kernels = ReadonlyMap<KernelEntry[0], KernelEntry[1]>;

/** Gives the function that pairs an operation with its kernel on one kind of backend. */
export function kernelsFor<Device>(): <Inputs, Attributes, Saved, Outputs>(
  operation: Operation<Inputs, Attributes, Saved, Outputs>,
  kernel: NoInfer<Kernel<Device, Inputs, Attributes, Saved & Outputs>>,
) => KernelEntry {
  return (operation, kernel) => [operation, kernel];
}

/** Gives a backend a kernel for an operation, in place of any that it has. */
export function addKernel<Device extends Backend, Inputs, Attributes, Saved, Outputs>(
  backend: Device,
  operation: Operation<Inputs, Attributes, Saved, Outputs>,
  kernel: NoInfer<Kernel<Device, Inputs, Attributes, Saved & Outputs>>,
): void {
  Object.assign(backend, { kernels: new Map(backend.kernels).set(operation, kernel) });
}
