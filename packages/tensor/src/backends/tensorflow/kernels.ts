// Replaces those of tfjs-node-gpu's kernels that take a tensor's values through the host.
import * as tf from '@tensorflow/tfjs';
import type { Handle } from './binding.js';
import { compose, type NodeBackend } from './operations.js';

/** The package's kernels look their backend up by this name. */
export const BACKEND = 'tensorflow';

type Inputs = Record<string, tf.TensorInfo>;

/** The stock kernel still runs where `kernel` gives nothing. */
function replace(
  kernelName: string,
  kernel: (backend: NodeBackend, inputs: Inputs, attributes: tf.NamedAttrMap) => Handle | undefined,
): void {
  const stock = tf.getKernel(kernelName, BACKEND);
  tf.unregisterKernel(kernelName, BACKEND);
  tf.registerKernel({
    ...stock,
    kernelFunc(call) {
      const backend = call.backend as NodeBackend;
      const result = kernel(backend, call.inputs as Inputs, call.attrs ?? {});
      return result ? backend.createOutputTensor(result) : stock.kernelFunc(call);
    },
  });
}

export function replaceKernels(): void {
  // ReLU's gradient. The stock kernel uploads a tensor of ones as large as the input.
  replace(tf.Step, (backend, { x }, { alpha }) => {
    if (alpha !== 0 || x.dtype !== 'float32') return undefined;
    return compose(backend, [x], ({ run }, input) => run('Relu', run('Sign', input)));
  });

  // libtensorflow compares int32 on the host, even on a GPU, and the label mask is as large as the logits.
  replace(tf.Equal, (backend, { a, b }) => {
    if (a.dtype !== 'int32' || b.dtype !== 'int32') return undefined;
    return compose(backend, [a, b], ({ run, cast }, ...sides) =>
      run('Equal', ...sides.map((side) => cast(side, 'int64'))),
    );
  });

  // The stock kernel reads the indices back to check them. The fused operations have checked theirs.
  replace(tf.GatherV2, (backend, { x, indices }, { axis, batchDims }) => {
    if (batchDims) return undefined;
    return compose(backend, [x, indices], ({ run, whole }, table, rows) =>
      run('GatherV2', table, rows, whole(Number(axis), 'int32')),
    );
  });
}
