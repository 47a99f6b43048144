// Chooses where tensors live and which kernels run there.
import { useCpu, useStockBackend } from './backends/cpu/device.js';
import { mayHaveCuda, openCuda } from './backends/cuda/device.js';
import { DeviceError, type Gpu } from './backends/gpu.js';
import { mayHaveTensorflow, openTensorflow } from './backends/tensorflow/device.js';
import { mayHaveWebGpu, openWebGpu } from './backends/webgpu/device.js';

export interface DeviceOptions {
  /**
   * `auto`, `cpu`, `webgpu`, `tensorflow`, or `gpu` for whichever of those two works. `tensorflow:1` is the second.
   * Unless given, the variable MILLRACE_DEVICE, or else `auto`.
   */
  readonly device?: string;
  /** For the CPU. All cores unless given, and never more. */
  readonly threads?: number;
  /** `portable` runs stock tfjs operations on the CPU even where there are faster kernels. */
  readonly kernels?: 'auto' | 'portable';
  /** Where several processes share a host: each takes the GPU of this number, modulo how many there are. */
  readonly localRank?: number;
}

export interface Device {
  readonly name: string;
  readonly kernels: 'native' | 'ptx' | 'wgsl' | 'portable';
  readonly threads: number;
  /** Which GPU it is. */
  readonly description?: string;
  /** Software on the CPU that takes a GPU's place. */
  readonly standIn?: boolean;
  /** How many GPUs its backend has. */
  readonly count?: number;
  /** Why this device is slower than it could be, and the fix. */
  readonly warning?: string;
}

/** In the order of preference. `tensorflow` is only there if someone has set it up. */
const GPU_BACKENDS = [
  { name: 'cuda', mayBeThere: mayHaveCuda, open: openCuda },
  { name: 'tensorflow', mayBeThere: mayHaveTensorflow, open: openTensorflow },
  { name: 'webgpu', mayBeThere: mayHaveWebGpu, open: openWebGpu },
];

async function useGpu(name: string, gpu: Gpu, allowsStandIn: boolean): Promise<Device> {
  const { description, standIn, count, kernels } = gpu;
  if (standIn && !allowsStandIn) {
    throw new DeviceError(
      `${name} has only a software stand-in for a GPU (${description}). For tests, MILLRACE_STAND_IN=1 allows it.`,
    );
  }
  await gpu.use();
  const warning = standIn
    ? `This is no GPU but a software stand-in (${description}), which is slower than --device cpu.`
    : undefined;
  return { name, kernels, threads: 1, description, standIn, count, warning };
}

/** Makes the device tfjs's current backend. Call it before creating a model. Only `auto` falls back to the CPU. */
export async function useDevice(options: DeviceOptions = {}): Promise<Device> {
  const { device = process.env.MILLRACE_DEVICE || 'auto', localRank = 0 } = options;
  const [, name, index] = (/^(auto|cpu)$/.exec(device.toLowerCase()) ??
    /^(gpu|cuda|tensorflow|webgpu)(?::(\d+))?$/.exec(device.toLowerCase()) ??
    []) as (string | undefined)[];
  if (!name)
    throw new DeviceError(
      `"${device}" is not a device. Choose auto, cpu, gpu, webgpu or tensorflow; a GPU's number may follow, as in tensorflow:1.`,
    );
  const isAuto = name === 'auto';
  if (name === 'cpu' || (isAuto && options.kernels === 'portable'))
    return options.kernels === 'portable' ? useStockBackend() : useCpu(options.threads);
  const problems = [];
  let failure: string | undefined;
  for (const backend of GPU_BACKENDS) {
    if (isAuto ? !backend.mayBeThere() : name !== 'gpu' && name !== backend.name) continue;
    let isReal = false;
    try {
      const first = await backend.open(Number(index ?? 0));
      isReal = !first.standIn;
      const own = index === undefined ? localRank % Math.max(1, first.count) : 0;
      return await useGpu(
        backend.name,
        own ? await backend.open(own) : first,
        !isAuto && process.env.MILLRACE_STAND_IN === '1',
      );
    } catch (error) {
      if (!(error instanceof DeviceError)) throw error;
      problems.push(error.message);
      if (isReal) failure = `${backend.name} has a GPU but cannot use it. ${error.message}`;
    }
  }
  if (isAuto) return { ...(failure && { warning: failure }), ...(await useCpu(options.threads)) };
  throw new DeviceError(
    `The device "${device}" is not available. ${problems.join(' ')} "millrace doctor" lists the devices, and --device cpu needs no GPU.`,
  );
}
