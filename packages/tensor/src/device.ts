// Chooses where tensors live and which kernels run there.
import { availableParallelism } from 'node:os';
import * as tf from '@tensorflow/tfjs';
import { loadVariant, usableVariants, type Variant } from './native/addon.js';
import { NativeBackend, silenceBanner } from './native/backend.js';
import { registerNativeKernels } from './native/kernels.js';

export interface DeviceOptions {
  /** `auto` (the default) or `cpu`. */
  readonly device?: string;
  /** All cores unless given. */
  readonly threads?: number;
  /** `portable` runs stock tfjs operations even where there are faster kernels. */
  readonly kernels?: 'auto' | 'portable';
}

export interface Device {
  readonly name: string;
  readonly kernels: 'native' | 'portable';
  readonly threads: number;
  /** Why this device is slower than it could be, and the fix. */
  readonly warning?: string;
}

/** The device that was asked for cannot be used. */
export class DeviceError extends Error {
  override readonly name = 'DeviceError';
}

export async function useNativeBackend(
  variant: Variant,
  threads: number,
  poisonFreed = false,
): Promise<void> {
  const name = `millrace-${variant}`;
  const addon = loadVariant(variant);
  if (!tf.findBackendFactory(name)) {
    tf.registerBackend(name, () => new NativeBackend(addon, poisonFreed));
    registerNativeKernels(name);
  }
  addon.setThreads(threads);
  await tf.setBackend(name);
}

async function usePortableBackend(warning?: string): Promise<Device> {
  await tf.setBackend('cpu');
  silenceBanner(tf.backend());
  return { name: 'cpu', kernels: 'portable', threads: 1, warning };
}

/** Makes the device tfjs's current backend. Call it before creating a model. */
export async function useDevice(options: DeviceOptions = {}): Promise<Device> {
  const { threads = availableParallelism() } = options;
  const device = (options.device ?? 'auto').toLowerCase();
  if (device !== 'auto' && device !== 'cpu') {
    throw new DeviceError(
      `The device "${device}" is not available: Millrace runs on the CPU only. Use --device cpu.`,
    );
  }
  if (options.kernels === 'portable') return usePortableBackend();
  let problem = 'are not built';
  try {
    const variant = usableVariants().at(0);
    if (variant) {
      await useNativeBackend(variant, threads);
      return { name: 'cpu', kernels: 'native', threads };
    }
  } catch (error) {
    problem = `did not load (${String(error)})`;
  }
  return usePortableBackend(
    `The native kernels ${problem}, so this will be hundreds of times slower. ` +
      `Install a C++17 compiler (g++ or clang++) and run "npm run build" in Millrace's folder.`,
  );
}
