// node probe.js DEVICE: computes something small there, and sends back a `Finding`. It is a process of its
// own because a broken driver ends the process that loads it.
import { useDevice } from '@millrace/tensor';
import { computesCorrectly, GPU_KINDS, type GpuName, webGpuThreshold } from '@millrace/tensor/internal';
import { counted } from '../numbers.js';

export interface Finding {
  /** As `--device` takes it. */
  readonly device: string;
  readonly status: 'ready' | 'stand-in' | 'unavailable';
  /** What the device is, or why it cannot be used and the fix. For `auto`, the device that it takes. */
  readonly detail: string;
  readonly kernels?: string;
  /** How many there are of its kind. */
  readonly count?: number;
  /** A GPU's free bytes. */
  readonly memory?: number;
  /** For `auto`, if it takes another device for large steps. */
  readonly large?: { readonly device: string; readonly flops: number };
}

const device = process.argv[2];
/** Known as soon as a GPU is found, so that one bad card does not hide the others. */
let count: number | undefined;

async function probe(): Promise<Omit<Finding, 'device'>> {
  const [kind, index = '0'] = device.split(':');
  if (kind === 'auto') {
    const small = await useDevice({ device });
    const { name } = await useDevice({ device, stepFlops: Infinity });
    const large = name === small.name ? undefined : { device: name, flops: webGpuThreshold(small) };
    return { status: 'ready', detail: small.name, large };
  }
  if (kind === 'cpu') {
    const { kernels, threads, warning } = await useDevice({ device });
    return {
      status: 'ready',
      detail: `${counted(threads, 'thread')}. ${warning ?? 'The native kernels are built.'}`,
      kernels,
    };
  }
  const gpus = GPU_KINDS[kind as GpuName];
  count = await gpus.count();
  const gpu = await gpus.open(Number(index));
  const { description, standIn, kernels, memory, fix } = gpu;
  await gpu.use();
  if (!(await computesCorrectly())) throw new Error(`${description} computes wrongly. Update its driver.`);
  const free = memory === undefined ? '' : `, ${(memory / 1e9).toFixed(1)} GB free`;
  const detail = `${description}${free}.${fix ? ` ${fix}` : ''}`;
  return { status: standIn ? 'stand-in' : 'ready', detail, kernels, memory };
}

const found = await probe().catch((error: unknown) => ({
  status: 'unavailable',
  detail: error instanceof Error ? error.message : String(error),
}));
process.send?.({ device, ...found, count }, () => process.exit());
