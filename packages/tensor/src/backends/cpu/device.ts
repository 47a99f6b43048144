// `--device cpu`: the fastest variant of the C++ kernels that this processor runs, compiled now if need be.
import * as tf from '@tensorflow/tfjs';
import type { Device } from '../../device.js';
import { loadVariant, usableVariants, type Variant } from '../../native/addon.js';
import { compileKernels, USE_WSL } from '../../native/compile.js';
import { usableCores } from '../../native/cores.js';
import { registerStockKernels } from '../../stock/register.js';
import { CpuBackend, silenceBanner } from './backend.js';
import { NATIVE_KERNELS } from './kernels.js';
import { registerScriptKernels } from './script-kernels.js';

/** With no variant, all is JavaScript. `isStrict` is `BufferPool`'s. */
export async function useCpuBackend(variant?: Variant, threads = 1, isStrict = false): Promise<void> {
  const name = `millrace-${variant ?? 'script'}`;
  const addon = variant && loadVariant(variant);
  if (!tf.findBackendFactory(name)) {
    tf.registerBackend(name, () => new CpuBackend(addon, addon ? NATIVE_KERNELS : new Map(), isStrict));
    if (addon) registerStockKernels(name, { run: ({ kernelFunc }, call) => kernelFunc(call) });
    else registerScriptKernels(name);
  }
  addon?.setThreads(threads);
  await tf.setBackend(name);
}

/** tfjs's own backend, unchanged, since it is the tests' oracle. */
export async function useStockBackend(): Promise<Device> {
  await tf.setBackend('cpu');
  silenceBanner(tf.backend());
  return { name: 'cpu', kernels: 'portable', threads: 1 };
}

async function useScriptAlone(cause: string, fix: string): Promise<Device> {
  await useCpuBackend();
  const warning = `The native kernels are not available (${cause}), so this will be tens of times slower. ${fix}.`;
  return { name: 'cpu', kernels: 'portable', threads: 1, warning };
}

export async function useCpu(mostThreads = Infinity): Promise<Device> {
  if (process.platform === 'win32') return useScriptAlone('they cannot be built on Windows itself', USE_WSL);
  const threads = Math.min(mostThreads, usableCores());
  try {
    // An installation whose scripts did not run, or that had no compiler then, gets its kernels here.
    if (usableVariants().length === 0) {
      await compileKernels(undefined, () =>
        console.warn('Compiling the native kernels, which is done once and takes up to a minute ...'),
      );
    }
    await useCpuBackend(usableVariants()[0], threads);
    return { name: 'cpu', kernels: 'native', threads };
  } catch (error) {
    const { code, syscall, message } = error as NodeJS.ErrnoException;
    let fix = 'Install a C++17 compiler (g++ or clang++, or set CXX), and the next run will build them';
    if (syscall) fix = 'Set MILLRACE_KERNELS to a folder where they can be written';
    if (code === 'ERR_DLOPEN_FAILED')
      fix =
        'Delete the folder of that file, or set MILLRACE_KERNELS to a new one, and they will be built again';
    return useScriptAlone(message, fix);
  }
}
