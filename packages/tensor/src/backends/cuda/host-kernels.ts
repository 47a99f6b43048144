// Runs a stock kernel that has no form on the card: its inputs are read back, and tfjs's JavaScript computes it.
// That is right for every kernel, and slow.
import * as tf from '@tensorflow/tfjs';
import { MathBackendCPU } from '@tensorflow/tfjs-backend-cpu';
import { layoutKernels } from '../../stock/layout.js';
import type { Script } from '../../stock/register.js';
import { silenceBanner } from '../cpu/backend.js';
import type { CudaBackend } from './backend.js';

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

const run: Script['run'] = ({ kernelFunc }, call) => {
  if (!host) silenceBanner((host = new MathBackendCPU()));
  const [cpu, card] = [host, call.backend as tf.KernelBackend];
  const inputs = (Array.isArray(call.inputs) ? [] : {}) as tf.NamedTensorInfoMap;
  const used: Info[] = [];
  try {
    for (const [name, tensor] of Object.entries(call.inputs))
      if (tensor) used.push((inputs[name] = copyTo(cpu, tensor, card.readSync(tensor.dataId))));
    const result = kernelFunc({ inputs, backend: cpu, attrs: call.attrs });
    used.push(...[result].flat());
    function back({ dataId, shape, dtype }: Info): Info {
      const values = cpu.readSync(dataId);
      // tfjs's Cast relabels integers without converting them.
      const isRelabelled = dtype === 'float32' && !(values instanceof Float32Array);
      return {
        dataId: card.write(isRelabelled ? new Float32Array(values as Int32Array) : values, shape, dtype),
        shape,
        dtype,
      };
    }
    return Array.isArray(result) ? result.map(back) : back(result);
  } finally {
    for (const tensor of used) {
      if (tensor instanceof tf.Tensor) tensor.dispose();
      else cpu.disposeIntermediateTensorInfo(tensor);
    }
  }
};

/** Ids that are on the host stay there while they are cast and rearranged, since a gather's gradient sorts them there. */
const isBetter: Script['isBetter'] = (kernelName, { backend, inputs, attrs }) => {
  const [cuda, tensors] = [backend as CudaBackend, Object.values(inputs) as Info[]];
  // A model of tf.layers casts its ids to floats, and its embedding casts them back.
  if (kernelName === tf.Cast && attrs?.dtype === 'int32' && cuda.peek(tensors[0])) return true;
  const rearranges = kernelName in layoutKernels || kernelName === tf.GatherV2;
  const keepsIds = rearranges || (kernelName === tf.Cast && attrs?.dtype === 'float32');
  return keepsIds && tensors.every((tensor) => cuda.peekIntegers(tensor));
};

export const ON_HOST: Script = { run, isBetter };
