// Finds and loads the C++ kernels. Each variant is a file of its own, so that no instruction can reach a
// processor that lacks it.
import { createHash } from 'node:crypto';
import { accessSync, constants, existsSync, readdirSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { homedir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';

/** The functions that native/bind_*.cc export, by name. */
export type Addon = Readonly<
  Record<string, (...args: (number | boolean | NodeJS.TypedArray | null)[]) => number>
>;

export type Variant = 'baseline' | 'avx2' | 'avx512' | 'avx512bf16';

/** Those of this architecture, fastest first. */
export const VARIANTS: readonly Variant[] =
  process.arch === 'x64' ? ['avx512bf16', 'avx512', 'avx2', 'baseline'] : ['baseline'];

export const SOURCES = fileURLToPath(new URL('../../native', import.meta.url));
const OWN_FOLDER = join(dirname(SOURCES), 'build');

export const sourceNames = (): string[] => readdirSync(SOURCES).filter((name) => /\.(cc|h)$/.test(name));

export const addonName = (name: Variant | 'probe'): string =>
  `${name}-${process.platform}-${process.arch}.node`;

/** For an installation that the user cannot write to. Named by the sources, since it outlives an upgrade. */
function cacheFolder(): string {
  const hash = createHash('sha256');
  for (const name of sourceNames()) hash.update(readFileSync(join(SOURCES, name)));
  const cache = process.env.XDG_CACHE_HOME || join(homedir(), '.cache');
  return join(cache, 'millrace', 'kernels', hash.digest('hex').slice(0, 16));
}

/** Where newly compiled kernels go. */
export function outputFolder(): string {
  if (process.env.MILLRACE_KERNELS) return resolve(process.env.MILLRACE_KERNELS);
  try {
    accessSync(existsSync(OWN_FOLDER) ? OWN_FOLDER : dirname(OWN_FOLDER), constants.W_OK);
    return OWN_FOLDER;
  } catch {
    return cacheFolder();
  }
}

function addonPath(name: Variant | 'probe'): string {
  const own = join(OWN_FOLDER, addonName(name));
  return !process.env.MILLRACE_KERNELS && existsSync(own) ? own : join(outputFolder(), addonName(name));
}

export const loadVariant = (variant: Variant): Addon =>
  createRequire(import.meta.url)(addonPath(variant)) as Addon;

/** The variants that this processor runs, fastest first. Until the probe is built, only the baseline is known to. */
export function runnableVariants(): readonly Variant[] {
  const path = addonPath('probe');
  if (!existsSync(path)) return ['baseline'];
  const { fastest } = createRequire(import.meta.url)(path) as { fastest: Variant };
  return VARIANTS.slice(VARIANTS.indexOf(fastest));
}

/** Those of them that are built. */
export const usableVariants = (): Variant[] =>
  runnableVariants().filter((variant) => existsSync(addonPath(variant)));
