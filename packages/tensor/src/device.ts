// Chooses where tensors live and which kernels run there.
import { useCpu, useStockBackend } from './backends/cpu/device.js';
import { GPU_KINDS, type GpuName } from './backends/gpu-kinds.js';
import { DeviceError } from './backends/gpu.js';
import { usableCores } from './native/cores.js';

export interface DeviceOptions {
  /**
   * `auto`, `cpu`, `cuda`, `webgpu`, `tensorflow`, or `gpu` for `cuda` or else `webgpu`. `cuda:1` is the second card.
   * Unless given, the variable MILLRACE_DEVICE, or else `auto`.
   */
  readonly device?: string;
  /** For the CPU. All cores unless given, and never more. */
  readonly threads?: number;
  /** `portable` runs stock tfjs operations on the CPU even where there are faster kernels. */
  readonly kernels?: 'auto' | 'portable';
  /** Where several processes share a host: each takes the GPU of this number, modulo how many there are. */
  readonly localRank?: number;
  /** About how many floating-point operations one batch takes. `auto` takes WebGPU only if they are many. */
  readonly stepFlops?: number;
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
  /** A GPU's free bytes when it was opened, where its backend can tell. */
  readonly memory?: number;
  /** Why this device is slower than it could be, and the fix. */
  readonly warning?: string;
}

interface Request {
  readonly isAuto: boolean;
  readonly index?: number;
  readonly localRank: number;
  /** Why each GPU that was tried was passed over. */
  readonly problems: string[];
}

function withWarnings(device: Device, warnings: readonly (string | undefined)[]): Device {
  const warning = [...new Set([...warnings, device.warning])].filter(Boolean).join(' ');
  return warning ? { ...device, warning } : device;
}

function sharingOf(name: GpuName, count: number, { index, localRank }: Request): string | undefined {
  if (localRank === 0 || index === localRank) return undefined;
  if (index !== undefined)
    return `The ranks of a host that are given ${name}:${index} all share that card. With no number, each takes its own.`;
  if (localRank < count) return undefined;
  const shared = `This host has more ranks than the ${count === 1 ? 'one card' : `${count} cards`} that ${name} finds, so they share`;
  if (name === 'webgpu')
    return `${shared}. WebGPU cannot tell equal cards apart; --device cuda reaches each of NVIDIA's.`;
  return process.env.CUDA_VISIBLE_DEVICES === undefined
    ? `${shared}. One rank for each card is faster.`
    : `${shared}, unless CUDA_VISIBLE_DEVICES gives each rank another.`;
}

/** Gives nothing if `work` fails with a `DeviceError`, and notes why. */
async function attempt<T>({ problems }: Request, work: () => Promise<T>): Promise<T | undefined> {
  try {
    return await work();
  } catch (error) {
    if (!(error instanceof DeviceError)) throw error;
    problems.push(error.message);
    return undefined;
  }
}

async function useCard(name: GpuName, index: number, { isAuto }: Request): Promise<Device | undefined> {
  const gpu = await GPU_KINDS[name].open(index);
  const { description, standIn, fix, kernels, memory } = gpu;
  if (standIn && (isAuto || process.env.MILLRACE_STAND_IN !== '1')) {
    // With no fix, no card is being missed.
    if (isAuto && !fix) return undefined;
    const way = [fix, !isAuto && 'For tests, MILLRACE_STAND_IN=1 allows it.'].filter(Boolean).join(' ');
    throw new DeviceError(`${name} has only a software stand-in for a GPU (${description}). ${way}`);
  }
  await gpu.use();
  return withWarnings({ name, kernels, threads: 1, description, standIn, memory }, [
    standIn
      ? `This is no GPU but a software stand-in (${description}), which is slower than --device cpu.`
      : undefined,
  ]);
}

/** The card that was named, or else the rank's own. If that one fails, `auto` goes on to the others. */
async function useGpu(name: GpuName, request: Request): Promise<Device | undefined> {
  const found = await attempt(request, () => GPU_KINDS[name].count());
  if (found === undefined) return undefined;
  // With no card, opening the first says why.
  const count = Math.max(1, found);
  for (let turn = 0; turn < (request.isAuto ? count : 1); turn++) {
    const index = request.index ?? (request.localRank + turn) % count;
    const device = await attempt(request, () => useCard(name, index, request));
    if (device) return withWarnings({ ...device, count }, [sharingOf(name, count, request)]);
  }
  return undefined;
}

/** Says why a card that is present was passed over for `device`. */
const explained = (device: Device, problems: readonly string[]): Device =>
  withWarnings(device, problems.length > 0 ? ['A GPU is present but cannot be used.', ...problems] : []);

/**
 * Estimates, not measurements. A step has to keep the CPU busy for 20 ms before a GPU makes up for what WebGPU costs
 * the host, and more than 16 cores add little to a step.
 */
const [WORTHWHILE_SECONDS, CORE_FLOPS, MOST_CORES, SCRIPT_FLOPS] = [0.02, 50e9, 16, 2e9];

/** The `stepFlops` from which WebGPU is likely to beat `cpu`. It counts cores, since results never depend on `threads`. */
export function webGpuThreshold(cpu: Pick<Device, 'kernels'>): number {
  const rate = cpu.kernels === 'native' ? CORE_FLOPS * Math.min(MOST_CORES, usableCores()) : SCRIPT_FLOPS;
  return WORTHWHILE_SECONDS * rate;
}

async function useFastest({ threads, stepFlops = 0 }: DeviceOptions, request: Request): Promise<Device> {
  const { cuda, webgpu } = GPU_KINDS;
  const card = cuda.mayBeThere() ? await useGpu('cuda', request) : undefined;
  if (card) return card;
  const cpu = await useCpu(threads);
  if (stepFlops < webGpuThreshold(cpu) || !webgpu.mayBeThere()) return cpu;
  return (await useGpu('webgpu', request)) ?? cpu;
}

/** Makes the device tfjs's current backend. Call it before creating a model. Only `auto` falls back to the CPU. */
export async function useDevice(options: DeviceOptions = {}): Promise<Device> {
  const { device = process.env.MILLRACE_DEVICE || 'auto', localRank = 0 } = options;
  const [, name, index] = (/^(auto|cpu)$/.exec(device.toLowerCase()) ??
    /^(gpu|cuda|webgpu|tensorflow)(?::(\d+))?$/.exec(device.toLowerCase()) ??
    []) as [string?, ('auto' | 'cpu' | 'gpu' | GpuName)?, string?];
  if (!name)
    throw new DeviceError(
      `"${device}" is not a device. Choose auto, cpu, gpu, cuda, webgpu or tensorflow; a GPU's number may follow, as in cuda:1.`,
    );
  const isAuto = name === 'auto';
  if (options.kernels === 'portable' && (isAuto || name === 'cpu')) return useStockBackend();
  if (name === 'cpu') return useCpu(options.threads);
  const problems: string[] = [];
  const request = { isAuto, index: index === undefined ? undefined : Number(index), localRank, problems };
  if (isAuto) return explained(await useFastest(options, request), problems);
  for (const kind of name === 'gpu' ? (['cuda', 'webgpu'] as const) : [name]) {
    const gpu = await useGpu(kind, request);
    if (gpu) return problems.length > 0 && GPU_KINDS.cuda.mayBeThere() ? explained(gpu, problems) : gpu;
  }
  throw new DeviceError(
    `The device "${device}" is not available. ${problems.join(' ')} "millrace doctor" lists the devices, and --device cpu needs no GPU.`,
  );
}
