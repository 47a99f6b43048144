// How a fused operation finds its kernel. A backend that registers none gets the operation's portable form.
import * as tf from '@tensorflow/tfjs';

/** Each kernel's attributes, added by its operation's file. Integer inputs travel here: they have no gradient. */
export interface Attributes {
  JointNorm: object;
}
type KernelName = keyof Attributes;

export type FusedKernels<Backend> = {
  [Name in KernelName]?: (
    backend: Backend,
    inputs: readonly tf.TensorInfo[],
    attributes: Attributes[Name],
  ) => tf.TensorInfo[];
};

type AnyKernel = (backend: unknown, inputs: readonly tf.TensorInfo[], attributes: unknown) => tf.TensorInfo[];

/** By backend and then by name: each kernel, and its name in tfjs's registry. */
const registered = new Map<string, Map<string, { kernel: AnyKernel; kernelName: string }>>();

const findKernel = (name: KernelName): { kernel: AnyKernel; kernelName: string } | undefined =>
  registered.get(tf.getBackend())?.get(name);

export function registerFusedKernels<Backend>(backendName: string, kernels: FusedKernels<Backend>): void {
  const entries = Object.entries(kernels as Record<string, AnyKernel>).map(([name, kernel]) => {
    const kernelName = `Millrace${name}`;
    tf.registerKernel({
      kernelName,
      backendName,
      kernelFunc: ({ backend, inputs, attrs }) =>
        kernel(backend, inputs as unknown as tf.TensorInfo[], attrs),
    });
    return [name, { kernel, kernelName }] as const;
  });
  registered.set(backendName, new Map(entries));
}

export function hasKernel(name: KernelName): boolean {
  return findKernel(name) !== undefined;
}

/** Runs a kernel that has no outputs, if the backend has it. The engine would only add its overhead. */
export function ranInPlace<Name extends KernelName>(
  name: Name,
  inputs: readonly tf.Tensor[],
  attributes: Attributes[Name],
): boolean {
  return findKernel(name)?.kernel(tf.backend(), inputs, attributes) !== undefined;
}

export function runKernel<Name extends KernelName>(
  name: Name,
  inputs: readonly tf.Tensor[],
  attributes: Attributes[Name],
): tf.Tensor[] {
  const [engine, found] = [tf.engine(), findKernel(name)];
  // The engine's own way costs more than a small kernel, and serves only the tape and the profiler.
  if (found && !engine.isTapeOn() && !engine.state.profiling) {
    return found
      .kernel(engine.backend, inputs, attributes)
      .map((output) =>
        output instanceof tf.Tensor ? (output as tf.Tensor) : engine.makeTensorFromTensorInfo(output),
      );
  }
  return engine.runKernel(
    found?.kernelName ?? name,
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
    const needed = forward().concat(inputs);
    // Saving clones a tensor to keep it alive, which a variable does not need.
    const isVariable = (tensor: tf.Tensor): boolean => tensor instanceof tf.Variable;
    (args.at(-1) as tf.GradSaveFunc)(needed.filter((tensor) => !isVariable(tensor)));
    function gradFunc(gradient: tf.Tensor, saved: tf.Tensor[]): tf.Tensor[] {
      let next = 0;
      const gradients = backward(
        gradient,
        needed.map((tensor) => (isVariable(tensor) ? tensor : saved[next++])),
      );
      // The tape would hold them to the end. Released now, their memory serves the gradients still to come.
      tf.dispose(saved.filter((tensor) => !gradients.includes(tensor)));
      return gradients;
    }
    return { value: needed[0] as Result, gradFunc };
  })(...inputs);
}

export function requireShape(name: string, tensor: tf.Tensor, shape: readonly number[]): void {
  if (tensor.dtype !== 'float32' || !tf.util.arraysEqual(tensor.shape, shape as number[])) {
    throw new RangeError(
      `${name} must be float32 [${shape.join(', ')}], not ${tensor.dtype} [${tensor.shape.join(', ')}].`,
    );
  }
}
