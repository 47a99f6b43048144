// node device-probe.js DEVICE: computes something small there, and sends back a `Finding`. It is a process of its
// own because a broken driver ends the process that loads it.
import { useDevice } from '@millrace/tensor';
import { computesCorrectly, openTensorflow, openWebGpu } from '@millrace/tensor/internal';
import { counted } from './terminal.js';

export interface Finding {
  /** As `--device` takes it. */
  readonly device: string;
  readonly status: 'ready' | 'stand-in' | 'unavailable';
  /** What the device is, or why it cannot be used and the fix. For `auto`, the device that it takes. */
  readonly detail: string;
  readonly kernels?: string;
  /** How many there are of its kind. */
  readonly count?: number;
}

const device = process.argv[2];
/** Known as soon as a GPU is found, so that one bad card does not hide the others. */
let count: number | undefined;

async function probe(): Promise<Omit<Finding, 'device'>> {
  const [kind, index = '0'] = device.split(':');
  if (kind === 'auto') return { status: 'ready', detail: (await useDevice()).name };
  if (kind === 'cpu') {
    const { kernels, threads, warning } = await useDevice({ device });
    return {
      status: 'ready',
      detail: `${counted(threads, 'thread')}. ${warning ?? 'The native kernels are built.'}`,
      kernels,
    };
  }
  const gpu = await (kind === 'tensorflow' ? openTensorflow : openWebGpu)(Number(index));
  count = gpu.count;
  const { description, standIn, kernels } = gpu;
  await gpu.use();
  if (!(await computesCorrectly())) throw new Error(`${description} computes wrongly. Update its driver.`);
  const fix = standIn && kind === 'webgpu' ? " For a real GPU, install the card's own driver." : '';
  return { status: standIn ? 'stand-in' : 'ready', detail: `${description}.${fix}`, kernels };
}

const found = await probe().catch((error: unknown) => ({
  status: 'unavailable',
  detail: error instanceof Error ? error.message : String(error),
}));
process.send?.({ device, ...found, count }, () => process.exit());
