// Chooses where tensors live and which kernels run there.
import * as tf from '@tensorflow/tfjs';
import { mayHaveCuda, openCuda } from './cuda/device.js';
import { DeviceError, type Gpu } from './gpu.js';
import { loadVariant, usableVariants, type Variant } from './native/addon.js';
import { NativeBackend, silenceBanner } from './native/backend.js';
import { compileKernels } from './native/compile.js';
import { usableCores } from './native/cores.js';
import { registerNativeKernels } from './native/kernels.js';
import { useScriptBackend } from './script/backend.js';
import { mayHaveWebGpu, openWebGpu } from './webgpu/device.js';

export interface DeviceOptions {
  /**
   * `auto`, `cpu`, `webgpu`, `cuda`, or `gpu` for whichever of those two works. `cuda:1` is the second.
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
  readonly kernels: 'native' | 'wgsl' | 'portable';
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

/** In the order of preference. `cuda` is only there if someone has set it up. */
const GPU_BACKENDS = [
  { name: 'cuda', mayBeThere: mayHaveCuda, open: openCuda },
  { name: 'webgpu', mayBeThere: mayHaveWebGpu, open: openWebGpu },
];

export async function useNativeBackend(variant: Variant, threads: number, isStrict = false): Promise<void> {
  const name = `millrace-${variant}`;
  const addon = loadVariant(variant);
  if (!tf.findBackendFactory(name)) {
    tf.registerBackend(name, () => new NativeBackend(addon, isStrict));
    registerNativeKernels(name);
  }
  addon.setThreads(threads);
  await tf.setBackend(name);
}

async function useStockBackend(): Promise<Device> {
  await tf.setBackend('cpu');
  silenceBanner(tf.backend());
  return { name: 'cpu', kernels: 'portable', threads: 1 };
}

async function useCpu(options: DeviceOptions): Promise<Device> {
  if (options.kernels === 'portable') return useStockBackend();
  const threads = Math.min(options.threads ?? Infinity, usableCores());
  try {
    // An installation whose scripts did not run, or that had no compiler then, gets its kernels here.
    if (usableVariants().length === 0) {
      await compileKernels(undefined, () =>
        console.warn('Compiling the native kernels, which is done once and takes up to a minute ...'),
      );
    }
    await useNativeBackend(usableVariants()[0], threads);
    return { name: 'cpu', kernels: 'native', threads };
  } catch (error) {
    const { code, syscall, message } = error as NodeJS.ErrnoException;
    let fix = 'Install a C++17 compiler (g++ or clang++, or set CXX), and the next run will build them';
    if (syscall) fix = 'Set MILLRACE_KERNELS to a folder where they can be written';
    if (code === 'ERR_DLOPEN_FAILED')
      fix =
        'Delete the folder of that file, or set MILLRACE_KERNELS to a new one, and they will be built again';
    await useScriptBackend();
    const warning = `The native kernels are not available (${message}), so this will be tens of times slower. ${fix}.`;
    return { name: 'cpu', kernels: 'portable', threads: 1, warning };
  }
}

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
    /^(gpu|cuda|webgpu)(?::(\d+))?$/.exec(device.toLowerCase()) ??
    []) as (string | undefined)[];
  if (!name)
    throw new DeviceError(
      `"${device}" is not a device. Choose auto, cpu, gpu, webgpu or cuda; a GPU's number may follow, as in cuda:1.`,
    );
  const isAuto = name === 'auto';
  if (name === 'cpu' || (isAuto && options.kernels === 'portable')) return useCpu(options);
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
  if (isAuto) return { ...(failure && { warning: failure }), ...(await useCpu(options)) };
  throw new DeviceError(
    `The device "${device}" is not available. ${problems.join(' ')} "millrace doctor" lists the devices, and --device cpu needs no GPU.`,
  );
}
