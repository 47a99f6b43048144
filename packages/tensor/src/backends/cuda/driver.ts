// NVIDIA's driver API through koffi: the few long-stable calls that the backend needs.
import { createRequire } from 'node:module';
import type Koffi from 'koffi';
import { DeviceError } from '../gpu.js';
import { explain } from './failures.js';
import { driverPath, whyNoDriver } from './host.js';

/**
 * Each call's parameters: `i` an int, `u` an unsigned, `q` a handle, a size or an address as a number, and `p` a
 * typed array or a string. The tests check this table and the constants against cuda.h.
 */
export const SIGNATURES = {
  cuInit: 'u',
  cuDriverGetVersion: 'p',
  cuDeviceGetCount: 'p',
  cuDeviceGet: 'pi',
  cuDeviceGetName: 'pii',
  cuDeviceGetAttribute: 'pii',
  cuDevicePrimaryCtxRetain: 'pi',
  cuCtxSetCurrent: 'q',
  cuMemGetInfo_v2: 'pp',
  cuMemAlloc_v2: 'pq',
  cuMemFree_v2: 'q',
  cuMemHostAlloc: 'pqu',
  cuMemcpyHtoDAsync_v2: 'qqqq',
  cuMemcpyDtoHAsync_v2: 'qqqq',
  cuMemcpyDtoDAsync_v2: 'qqqq',
  cuMemsetD32Async: 'quqq',
  cuStreamCreate: 'pu',
  cuStreamSynchronize: 'q',
  cuStreamWaitEvent: 'qqu',
  cuEventCreate: 'pu',
  cuEventRecord: 'qq',
  cuEventSynchronize: 'q',
  cuModuleLoadDataEx: 'ppupp',
  cuModuleGetFunction: 'pqp',
  cuFuncSetAttribute: 'qii',
  cuLaunchKernel: 'quuuuuuuqqq',
  // Graphs, in CUDA 11.0's forms, which later drivers keep.
  cuGraphCreate: 'pu',
  cuGraphAddKernelNode: 'pqpqp',
  cuGraphInstantiate_v2: 'pqppq',
  cuGraphExecKernelNodeSetParams: 'qqp',
  cuGraphLaunch: 'qq',
  cuGraphExecDestroy: 'q',
  cuGraphDestroy: 'q',
} as const;

export const CU = {
  DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: 75,
  DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: 76,
  DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: 97,
  FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: 8,
  STREAM_NON_BLOCKING: 1,
  EVENT_DISABLE_TIMING: 2,
  JIT_ERROR_LOG_BUFFER: 5,
  JIT_ERROR_LOG_BUFFER_SIZE_BYTES: 6,
  LAUNCH_PARAM_END_AS_INT: 0,
  LAUNCH_PARAM_BUFFER_POINTER_AS_INT: 1,
  LAUNCH_PARAM_BUFFER_SIZE_AS_INT: 2,
} as const;

export type CallName = keyof typeof SIGNATURES;
type Argument = number | string | ArrayBufferView | null;

/** Each throws a `DriverError` unless it succeeds. */
export type Calls = Readonly<Record<CallName, (...args: Argument[]) => void>>;

export class DriverError extends DeviceError {
  constructor(
    /** Such as CUDA_ERROR_OUT_OF_MEMORY. */
    readonly code: string,
    call: CallName,
  ) {
    super(explain(code, call));
  }
}

export interface Driver {
  readonly calls: Calls;
  /** Software that runs the kernels on the CPU, for tests. */
  readonly isStandIn: boolean;
  /** Host memory that the driver gave out. */
  view(address: number, bytes: number): ArrayBuffer;
}

const TYPES: Readonly<Record<string, string>> = { i: 'int', u: 'uint32', q: 'uint64', p: 'void *' };

const NOT_SUPPORTED = 801;

function loadKoffi(): typeof Koffi {
  try {
    return createRequire(import.meta.url)('koffi') as typeof Koffi;
  } catch (error) {
    throw new DeviceError(
      `The npm package koffi did not load (${String(error).split('\n')[0]}). Install Millrace again without --omit=optional.`,
    );
  }
}

const RTLD_NOW = 2;

/**
 * koffi unloads its libraries as Node ends, and the driver's own threads would then crash the process. A second
 * reference, which is never given back, keeps the driver loaded.
 */
function keepLoaded(koffi: typeof Koffi, path: string): void {
  if (process.platform === 'win32') koffi.load('kernel32.dll').func('void *LoadLibraryW(str16)')(path);
  else koffi.load(null).func('void *dlopen(const char *, int)')(path, RTLD_NOW);
}

function bind(): Driver {
  const koffi = loadKoffi();
  let library: ReturnType<typeof koffi.load>;
  let errorName: (result: number, name: string[]) => number;
  let functions: [CallName, (...args: Argument[]) => number][];
  try {
    library = koffi.load(driverPath());
    keepLoaded(koffi, driverPath());
    errorName = library.func('int cuGetErrorName(int, _Out_ const char **)');
    functions = Object.entries(SIGNATURES).map(([name, letters]) => {
      const types = Array.from(letters, (letter) => TYPES[letter]);
      // Steps can do without graphs, so a driver that drops these forms one day still serves.
      if (name.startsWith('cuGraph') && !has(name)) return [name as CallName, () => NOT_SUPPORTED];
      return [name as CallName, library.func(name, 'int', types)];
    });
  } catch (error) {
    throw new DeviceError(whyNoDriver((error as Error).message));
  }
  function codeOf(result: number): string {
    const name = [''];
    return errorName(result, name) === 0 ? name[0] : `CUDA error ${result}`;
  }
  const checked = functions.map(([name, call]) => [
    name,
    (...args: Argument[]): void => {
      const result = call(...args);
      if (result !== 0) throw new DriverError(codeOf(result), name);
    },
  ]);
  function has(symbol: string): boolean {
    try {
      return Boolean(library.symbol(symbol));
    } catch {
      return false;
    }
  }
  return {
    calls: Object.fromEntries(checked) as Calls,
    isStandIn: has('millraceStandInReport'),
    view: (address, bytes) => koffi.view(BigInt(address), bytes),
  };
}

/** The int that `call` writes. */
export function intFrom(call: Calls[CallName], ...args: Argument[]): number {
  const result = new Int32Array(1);
  call(result, ...args);
  return result[0];
}

/** The handle or address that `call` writes. Addresses have at most 53 bits, so a number holds one. */
export function handleFrom(call: Calls[CallName], ...args: Argument[]): number {
  const result = new BigUint64Array(1);
  call(result, ...args);
  return Number(result[0]);
}

/** CUDA 11.0, the first to compile the PTX version that we ship. */
const OLDEST_VERSION = 11_000;

let started: Driver | undefined;

export function startDriver(): Driver {
  if (started) return started;
  const driver = bind();
  const version = intFrom(driver.calls.cuDriverGetVersion);
  if (version > 0 && version < OLDEST_VERSION) {
    throw new DeviceError(
      `NVIDIA's driver is too old: it has CUDA ${Math.floor(version / 1000)}.${(version % 1000) / 10}, and 11.0 is needed. Install driver 450 or later.`,
    );
  }
  // Cards are then numbered as nvidia-smi lists them.
  process.env.CUDA_DEVICE_ORDER ??= 'PCI_BUS_ID';
  driver.calls.cuInit(0);
  return (started = driver);
}
