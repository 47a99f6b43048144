// Runs a stock kernel that has no form on the card: its inputs are read back, and tfjs's JavaScript computes it.
// That is right for every kernel, and slow.
import * as tf from '@tensorflow/tfjs';
import { MathBackendCPU } from '@tensorflow/tfjs-backend-cpu';
import { silenceBanner } from '../cpu/backend.js';

type Info = tf.TensorInfo;

let host: MathBackendCPU | undefined;

function copyTo(cpu: MathBackendCPU, { shape, dtype }: Info, values: tf.backend_util.BackendValues): Info {
  if (dtype !== 'complex64') return cpu.makeTensorInfo(shape, dtype, values);
  // Other backends hold a complex number's parts side by side, and this one apart.
  const parts = tf.backend_util.splitRealAndImagArrays(values as Float32Array);
  const [real, imag] = [parts.real, parts.imag].map((part) => cpu.makeTensorInfo(shape, 'float32', part));
  const complex = cpu.makeTensorInfo(shape, dtype);
  cpu.data.get(complex.dataId).complexTensorInfos = { real, imag };
  return complex;
}

export const onHost = (
  { kernelFunc }: tf.KernelConfig,
  call: Parameters<tf.KernelFunc>[0],
): Info | Info[] => {
  if (!host) silenceBanner((host = new MathBackendCPU()));
  const [cpu, card] = [host, call.backend as tf.KernelBackend];
  const inputs = (Array.isArray(call.inputs) ? [] : {}) as tf.NamedTensorInfoMap;
  const used: Info[] = [];
  try {
    for (const [name, tensor] of Object.entries(call.inputs))
      if (tensor) used.push((inputs[name] = copyTo(cpu, tensor, card.readSync(tensor.dataId))));
    const result = kernelFunc({ inputs, backend: cpu, attrs: call.attrs });
    used.push(...[result].flat());
    const back = ({ dataId, shape, dtype }: Info): Info => ({
      dataId: card.write(cpu.readSync(dataId), shape, dtype),
      shape,
      dtype,
    });
    return Array.isArray(result) ? result.map(back) : back(result);
  } finally {
    for (const tensor of used) {
      if (tensor instanceof tf.Tensor) tensor.dispose();
      else cpu.disposeIntermediateTensorInfo(tensor);
    }
  }
};
