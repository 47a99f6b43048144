// `--device cuda`: our own kernels on NVIDIA's driver, with no toolkit or library beside it.
import * as tf from '@tensorflow/tfjs';
import { registerStockKernels } from '../../stock/register.js';
import { DeviceError, type Gpu } from '../gpu.js';
import { CudaBackend } from './backend.js';
import { Card } from './card.js';
import { CU, type Driver, intFrom, startDriver } from './driver.js';
import { ON_HOST } from './host-kernels.js';
import { PTX_KERNELS } from './kernels.js';

export { mayHaveCuda } from './host.js';

/** Turing, as major * 10 + minor. */
const OLDEST_CAPABILITY = 75;
/** Below every other backend, so that tfjs never picks this one by itself. */
const PRIORITY = -1;

const cards = new Map<number, Card>();

/** Takes no card. */
export function countCuda(): Promise<number> {
  return new Promise((resolve) => resolve(intFrom(startDriver().calls.cuDeviceGetCount)));
}

function describe({ calls }: Driver, device: number): string {
  const bytes = Buffer.alloc(256);
  calls.cuDeviceGetName(bytes, bytes.length, device);
  const name = bytes.toString('utf8', 0, bytes.indexOf(0));
  const [major, minor] = [
    CU.DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
    CU.DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
  ].map((attribute) => intFrom(calls.cuDeviceGetAttribute, attribute, device));
  if (10 * major + minor >= OLDEST_CAPABILITY) return `${name}, compute capability ${major}.${minor}`;
  throw new DeviceError(
    `The ${name} is too old for cuda: it has compute capability ${major}.${minor}, and 7.5 is needed (a T4, an RTX 20 or later). Use --device webgpu on it, or another card with --device cuda:N.`,
  );
}

async function use(card: Card, index: number): Promise<void> {
  const name = `millrace-cuda-${index}`;
  card.makeCurrent();
  if (!tf.findBackendFactory(name)) {
    const backend = new CudaBackend(card, PTX_KERNELS, process.env.MILLRACE_CUDA_POOL === '0');
    // A driver that cannot compile shows now, while another device can still be chosen.
    backend.launcher.modules.kernel('elementwise.addScaled');
    tf.registerBackend(name, () => backend, PRIORITY);
    registerStockKernels(name, ON_HOST);
  }
  await tf.setBackend(name);
}

export async function openCuda(index: number): Promise<Gpu> {
  const [count, driver] = [await countCuda(), startDriver()];
  if (index >= count) {
    const hidden = process.env.CUDA_VISIBLE_DEVICES === undefined ? '' : ' that CUDA_VISIBLE_DEVICES names';
    throw new DeviceError(`There is no cuda:${index}: the last card${hidden} is cuda:${count - 1}.`);
  }
  const device = intFrom(driver.calls.cuDeviceGet, index);
  const description = describe(driver, device);
  const card = cards.get(index) ?? new Card(driver, device);
  cards.set(index, card);
  return {
    description,
    standIn: driver.isStandIn,
    memory: card.freeBytes(),
    kernels: 'ptx',
    use: () => use(card, index),
  };
}

/** Has the driver compile every kernel for the current device, which must be a `cuda` one. Gives their number. */
export function loadCudaKernels(): number {
  return (tf.backend() as CudaBackend).launcher.modules.loadAll();
}
