// The `cpu` device where there is no compiler: the portable forms, on a copy of the stock backend with a few kernels
// replaced. The stock backend itself stays as it is, since it is the tests' oracle.
import * as tf from '@tensorflow/tfjs';
import { MathBackendCPU } from '@tensorflow/tfjs-backend-cpu';
import { silenceBanner } from '../native/backend.js';
import { type Dense, type Kernel, KERNELS } from './kernels.js';

const NAME = 'millrace-script';

function inFrontOf(stock: tf.KernelFunc, kernel: Kernel): tf.KernelFunc {
  return (call) => {
    const backend = call.backend as MathBackendCPU;
    const inputs: Record<string, Dense> = {};
    for (const [name, { dataId, shape, dtype }] of Object.entries(
      call.inputs as Record<string, tf.TensorInfo>,
    )) {
      if (dtype !== 'float32' && name !== 'indices') return stock(call);
      const values = backend.data.get(dataId).values as Float32Array | Int32Array;
      // Indices, and integers that the stock Cast has relabelled without converting them.
      inputs[name] = { shape, values: values instanceof Float32Array ? values : new Float32Array(values) };
    }
    const result = kernel(inputs, call.attrs as never);
    const store = ({ shape, values }: Dense): tf.TensorInfo =>
      backend.makeTensorInfo(shape, 'float32', values);
    if (!result) return stock(call);
    return Array.isArray(result) ? result.map(store) : store(result);
  };
}

export async function useScriptBackend(): Promise<void> {
  if (!tf.findBackendFactory(NAME)) {
    tf.registerBackend(NAME, () => new MathBackendCPU());
    for (const stock of tf.getKernelsForBackend('cpu')) {
      const own = KERNELS[stock.kernelName];
      const kernelFunc = own ? inFrontOf(stock.kernelFunc, own) : stock.kernelFunc;
      tf.registerKernel({ ...stock, backendName: NAME, kernelFunc });
    }
  }
  await tf.setBackend(NAME);
  silenceBanner(tf.backend());
}
