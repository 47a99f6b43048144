// How a fused operation finds its kernel. A backend that registers none gets the operation's portable form.
import * as tf from '@tensorflow/tfjs';
import type { Labelled } from './cross-entropy.js';
import type { Activation } from './linear.js';
import type { AdamRule, SgdRule } from './update.js';

/** Each kernel's attributes. Integer inputs travel here, since they have no gradient. */
interface Attributes {
  Linear: { activation: Activation };
  LinearGradient: { activation: Activation };
  Gru: { offsets: Int32Array };
  GruGradient: { offsets: Int32Array };
  CrossEntropy: Labelled;
  CrossEntropyGradient: Labelled;
  Accuracy: Labelled;
  JointNorm: object;
  AdamUpdate: AdamRule;
  SgdUpdate: SgdRule;
}
type KernelName = keyof Attributes;

export type FusedKernels<Backend> = {
  [Name in KernelName]?: (
    backend: Backend,
    inputs: readonly tf.TensorInfo[],
    attributes: Attributes[Name],
  ) => tf.TensorInfo[];
};

/** By backend, each kernel's name in tfjs's registry. */
const registered = new Map<string, Map<string, string>>();

export function registerFusedKernels<Backend>(backendName: string, kernels: FusedKernels<Backend>): void {
  const names = new Map<string, string>();
  registered.set(backendName, names);
  for (const [name, kernel] of Object.entries(kernels)) {
    const kernelName = `Millrace${name}`;
    names.set(name, kernelName);
    tf.registerKernel({
      kernelName,
      backendName,
      kernelFunc: ({ backend, inputs, attrs }) =>
        kernel(backend as Backend, inputs as unknown as tf.TensorInfo[], attrs as never),
    });
  }
}

export function hasKernel(name: KernelName): boolean {
  return registered.get(tf.getBackend())?.has(name) ?? false;
}

export function runKernel<Name extends KernelName>(
  name: Name,
  inputs: readonly tf.Tensor[],
  attributes: Attributes[Name],
): tf.Tensor[] {
  return tf
    .engine()
    .runKernel(
      registered.get(tf.getBackend())?.get(name) ?? name,
      inputs as unknown as tf.NamedTensorMap,
      attributes as unknown as tf.NamedAttrMap,
    );
}

/**
 * Puts a kernel on the tape. `forward` returns the result and then any other tensors that `backward` needs;
 * `backward` receives those followed by the inputs, and returns a gradient for each input.
 */
export function differentiable<Result extends tf.Tensor>(
  inputs: readonly tf.Tensor[],
  forward: () => tf.Tensor[],
  backward: (resultGradient: tf.Tensor, outputsAndInputs: tf.Tensor[]) => tf.Tensor[],
): Result {
  return tf.customGrad((...args) => {
    const outputs = forward();
    (args.at(-1) as tf.GradSaveFunc)([...outputs, ...inputs]);
    return { value: outputs[0] as Result, gradFunc: backward };
  })(...inputs);
}

export function requireShape(name: string, tensor: tf.Tensor, shape: readonly number[]): void {
  if (tensor.dtype !== 'float32' || !tf.util.arraysEqual(tensor.shape, shape as number[])) {
    throw new RangeError(
      `${name} must be float32 [${shape.join(', ')}], not ${tensor.dtype} [${tensor.shape.join(', ')}].`,
    );
  }
}
