// The shipped PTX, which the driver compiles for the card when a kernel is first used, and keeps in its own cache.
import { readdirSync, readFileSync } from 'node:fs';
import { brotliDecompressSync } from 'node:zlib';
import type { Card, Pinned } from './card.js';
import { CU, DriverError, handleFrom } from './driver.js';
import type { Slot } from './parameters.js';

export const PTX_FOLDER = new URL('../../../cuda/ptx/', import.meta.url);
const SUFFIX = '.ptx.br';
const ENTRY = '.visible .entry ';
const LOG_BYTES = 2048;
/** What any kernel may have without asking. */
const USUAL_SHARED_BYTES = 48 * 1024;

/** One for each .cu file. */
export const moduleNames = (): string[] =>
  readdirSync(PTX_FOLDER).flatMap((name) => (name.endsWith(SUFFIX) ? name.slice(0, -SUFFIX.length) : []));

/** Such a module needs sm_80. */
export const isBf16Module = (module: string): boolean => module.startsWith('bf16-');

/** The name of a kernel's form on tensor cores, as "bf16-product.smallNNBf16" is of "product.smallNN". */
export const inBf16 = (name: string): string => `bf16-${name}Bf16`;

export const readPtx = (module: string): string =>
  brotliDecompressSync(readFileSync(new URL(module + SUFFIX, PTX_FOLDER))).toString('latin1');

export interface Signature {
  readonly slots: readonly Slot[];
  readonly parameterBytes: number;
  readonly threads: number;
}

const SCALARS: Readonly<Record<string, Omit<Slot, 'offset'>>> = {
  u64: { letter: 'p', bytes: 8 },
  u32: { letter: 'i', bytes: 4 },
  f32: { letter: 'f', bytes: 4 },
};

/**
 * Each kernel of a module as a module of its own. The driver compiles all that it is given, at up to half a second a
 * kernel, and a model uses few of them.
 */
export function kernelsIn(ptx: string): Map<string, string> {
  // Every function is inlined, so a kernel needs only the variables that are declared before the first one.
  const [declarations, ...entries] = ptx.split(ENTRY);
  return new Map(entries.map((code) => [code.slice(0, code.indexOf('(')), declarations + ENTRY + code]));
}

/** A kernel's parameters and block size, as its PTX declares them, so that no list of them is kept by hand. */
function signatureIn(ptx: string): Signature {
  const [, list, threads] = /\.entry \w+\(([^)]*)\)\s*\.maxntid (\d+)/.exec(ptx) as RegExpExecArray;
  let end = 0;
  const declared = [...list.matchAll(/\.param (?:\.align (\d+) )?\.(\w+) \w+(?:\[(\d+)\])?/g)];
  const slots = declared.map(([, alignment, type, length]): Slot => {
    const { letter, bytes } = SCALARS[type] ?? { letter: 's', bytes: Number(length) };
    const step = Number(alignment ?? bytes);
    const offset = Math.ceil(end / step) * step;
    end = offset + bytes;
    return { letter, offset, bytes };
  });
  return { slots, parameterBytes: end, threads: Number(threads) };
}

export interface LoadedKernel extends Signature {
  readonly handle: number;
  sharedBytes: number;
}

export class Modules {
  private readonly kernels = new Map<string, LoadedKernel>();
  private readonly modules = new Map<string, Map<string, string>>();
  private log: Pinned | undefined;

  constructor(private readonly card: Card) {}

  /** `name` is as in "norms.rmsNorm". */
  kernel(name: string, sharedBytes = 0): LoadedKernel {
    const kernel = this.kernels.get(name) ?? this.find(name);
    if (sharedBytes > kernel.sharedBytes) {
      this.card.cu.cuFuncSetAttribute(
        kernel.handle,
        CU.FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
        sharedBytes,
      );
      kernel.sharedBytes = sharedBytes;
    }
    return kernel;
  }

  /** Gives how many kernels this card can run. */
  loadAll(): number {
    for (const module of moduleNames().filter((name) => this.card.hasBf16 || !isBf16Module(name)))
      for (const entry of this.module(module).keys()) this.kernel(`${module}.${entry}`);
    return this.kernels.size;
  }

  private find(name: string): LoadedKernel {
    const [module, entry] = name.split('.');
    const ptx = this.module(module).get(entry);
    if (!ptx) throw new Error(`There is no kernel ${name}.`);
    const handle = handleFrom(this.card.cu.cuModuleGetFunction, this.compile(ptx), Buffer.from(`${entry}\0`));
    const kernel = { ...signatureIn(ptx), handle, sharedBytes: USUAL_SHARED_BYTES };
    this.kernels.set(name, kernel);
    return kernel;
  }

  private module(name: string): Map<string, string> {
    let module = this.modules.get(name);
    if (!module) this.modules.set(name, (module = kernelsIn(readPtx(name))));
    return module;
  }

  private compile(ptx: string): number {
    const log = (this.log ??= this.card.pin(LOG_BYTES));
    log.bytes.fill(0);
    const options = Int32Array.of(CU.JIT_ERROR_LOG_BUFFER, CU.JIT_ERROR_LOG_BUFFER_SIZE_BYTES);
    const values = BigUint64Array.from([log.address, LOG_BYTES], BigInt);
    try {
      return handleFrom(
        this.card.cu.cuModuleLoadDataEx,
        Buffer.from(`${ptx}\0`),
        options.length,
        options,
        values,
      );
    } catch (error) {
      const [said] = Buffer.from(log.bytes)
        .toString('latin1')
        .split(/[\0\n]/);
      if (error instanceof DriverError && said) error.message += ` It said: ${said}`;
      throw error;
    }
  }
}
