// The shipped PTX, which the driver compiles for the card when a module is first used, and keeps in its own cache.
import { readdirSync, readFileSync } from 'node:fs';
import { brotliDecompressSync } from 'node:zlib';
import type { Card } from './card.js';
import { CU, DriverError, handleFrom } from './driver.js';
import type { Slot } from './parameters.js';

export const PTX_FOLDER = new URL('../../../cuda/ptx/', import.meta.url);
const SUFFIX = '.ptx.br';
const LOG_BYTES = 2048;
/** What any kernel may have without asking. */
const USUAL_SHARED_BYTES = 48 * 1024;

/** One for each .cu file. */
export const moduleNames = (): string[] =>
  readdirSync(PTX_FOLDER).flatMap((name) => (name.endsWith(SUFFIX) ? name.slice(0, -SUFFIX.length) : []));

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

/** Each kernel's parameters and block size, as its PTX declares them, so that no list of them is kept by hand. */
export function signaturesIn(ptx: string): Map<string, Signature> {
  const entries = [...ptx.matchAll(/\.entry (\w+)\(([^)]*)\)\s*\.maxntid (\d+)/g)];
  return new Map(
    entries.map(([, name, list, threads]) => {
      let end = 0;
      const declared = [...list.matchAll(/\.param (?:\.align (\d+) )?\.(\w+) \w+(?:\[(\d+)\])?/g)];
      const slots = declared.map(([, alignment, type, length]): Slot => {
        const { letter, bytes } = SCALARS[type] ?? { letter: 's', bytes: Number(length) };
        const step = Number(alignment ?? bytes);
        const offset = Math.ceil(end / step) * step;
        end = offset + bytes;
        return { letter, offset, bytes };
      });
      return [name, { slots, parameterBytes: end, threads: Number(threads) }];
    }),
  );
}

export interface LoadedKernel extends Signature {
  readonly handle: number;
  sharedBytes: number;
}

export class Modules {
  private readonly kernels = new Map<string, LoadedKernel>();
  private readonly modules = new Map<string, { handle: number; signatures: Map<string, Signature> }>();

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

  /** Gives how many kernels there are. */
  loadAll(): number {
    for (const module of moduleNames())
      for (const entry of this.module(module).signatures.keys()) this.kernel(`${module}.${entry}`);
    return this.kernels.size;
  }

  private find(name: string): LoadedKernel {
    const [module, entry] = name.split('.');
    const { handle, signatures } = this.module(module);
    const signature = signatures.get(entry);
    if (!signature) throw new Error(`There is no kernel ${name}.`);
    const own = handleFrom(this.card.cu.cuModuleGetFunction, handle, Buffer.from(`${entry}\0`));
    const kernel = { ...signature, handle: own, sharedBytes: USUAL_SHARED_BYTES };
    this.kernels.set(name, kernel);
    return kernel;
  }

  private module(name: string): { handle: number; signatures: Map<string, Signature> } {
    let module = this.modules.get(name);
    if (!module) {
      const ptx = readPtx(name);
      this.modules.set(name, (module = { handle: this.compile(ptx), signatures: signaturesIn(ptx) }));
    }
    return module;
  }

  private compile(ptx: string): number {
    const log = this.card.pin(LOG_BYTES);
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
