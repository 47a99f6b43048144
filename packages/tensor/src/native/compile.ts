// Compiles the kernels: a file to a core, over precompiled standard headers, which would be half of the work.
import { mkdirSync, readFileSync, rmSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import {
  addonName,
  outputFolder,
  runnableVariants,
  sourceNames,
  SOURCES,
  type Variant,
  VARIANTS,
} from './addon.js';
import { isCurrent, make, stampOf, type Target, words } from './compiler.js';
import { usableCores } from './cores.js';

/** The addon needs POSIX threads and Node's symbols at load time, so no compiler helps on Windows itself. */
export const USE_WSL = 'Run Millrace in WSL 2 ("wsl --install"), with g++ installed there';

const AVX512_FLAGS = words('-mavx512f -mavx512dq -mavx512vl -mfma');
const VARIANT_FLAGS: Record<Variant, string[]> = {
  baseline: [],
  avx2: words('-mavx2 -mfma'),
  avx512: AVX512_FLAGS,
  avx512bf16: [...AVX512_FLAGS, '-mavx512bw', '-mavx512bf16'],
};
// Node supplies the N-API symbols. The pool's threads outlive a worker that unloads the addon.
const LINK_FLAGS = words(
  process.platform === 'darwin' ? '-shared -undefined dynamic_lookup' : '-shared -Wl,-z,nodelete',
);
const PRECOMPILED = words('algorithm atomic cmath numeric stdexcept string vector')
  .concat(process.arch === 'x64' ? 'immintrin.h' : [])
  .map((name) => `#include <${name}>\n`)
  .join('');
/** Each takes some hundreds of megabytes. */
const MOST_COMPILERS = 8;
const [HEARTBEAT_MS, ABANDONED_MS] = [500, 10_000];

/** A source's text, with that of the headers of ours that it includes. */
function expanded(name: string): string {
  const text = readFileSync(join(SOURCES, name), 'utf8');
  return text + [...text.matchAll(/^#include "(.+)"/gm)].map(([, header]) => expanded(header)).join('');
}

/** Starts no more after a failure, and returns only when no compiler is running. */
async function makeAll(targets: Target[]): Promise<void> {
  const failures: unknown[] = [];
  const work = async (): Promise<void> => {
    for (let target; failures.length === 0 && (target = targets.shift());)
      await make(target).catch((error: unknown) => failures.push(error));
  };
  await Promise.all(Array.from({ length: Math.min(usableCores(), MOST_COMPILERS) }, work));
  if (failures.length > 0) throw failures[0];
}

const headerOf = (variant: Variant, folder: string): string => join(folder, 'objects', variant, 'standard.h');

/** A source with no use for the bf16 instructions is compiled once for both AVX-512 variants. */
function objectOf(name: string, variant: Variant, folder: string): Target {
  const content = expanded(name);
  const owner = variant === 'avx512bf16' && !content.includes('__AVX512BF16__') ? 'avx512' : variant;
  return {
    output: join(folder, 'objects', owner, `${name}.o`),
    flags: [...VARIANT_FLAGS[owner], '-c'],
    inputs: ['-include', headerOf(owner, folder), join(SOURCES, name)],
    content,
  };
}

/** Makes those of the objects that have this variant's flags. */
async function compileObjects(objects: readonly Target[], variant: Variant, folder: string): Promise<void> {
  const [flags, header] = [VARIANT_FLAGS[variant], headerOf(variant, folder)];
  // Longest first, so that the cores finish together.
  const stale = objects
    .filter((one) => one.inputs.includes(header) && !isCurrent(one))
    .sort((a, b) => b.content.length - a.content.length);
  if (stale.length === 0) return;
  // The compiler takes this in the header's place. It costs as much as it saves on four files.
  const precompiled = `${header}.gch`;
  const isWorthIt = stale.length > 4;
  mkdirSync(dirname(header), { recursive: true });
  writeFileSync(header, isWorthIt ? PRECOMPILED : '');
  rmSync(precompiled, { force: true });
  try {
    if (isWorthIt) await make({ output: precompiled, flags, inputs: ['-xc++-header', header], content: '' });
    await makeAll(stale);
  } finally {
    rmSync(precompiled, { force: true });
  }
}

async function compileVariant(variant: Variant, folder: string): Promise<void> {
  const objects = sourceNames()
    .filter((name) => name.endsWith('.cc'))
    .map((name) => objectOf(name, variant, folder));
  const addon = {
    output: join(folder, addonName(variant)),
    flags: [...VARIANT_FLAGS[variant], ...LINK_FLAGS],
    inputs: objects.map(({ output }) => output),
    content: objects.map(stampOf).join(),
  };
  if (isCurrent(addon)) return;
  for (const owner of VARIANTS) await compileObjects(objects, owner, folder);
  await make(addon);
}

/** Compilers from before 2020 lack the bf16 instructions, and then plain AVX-512 takes that variant's place. */
async function compileOrFallBack(variant: Variant, folder: string): Promise<void> {
  try {
    await compileVariant(variant, folder);
  } catch (error) {
    if (variant !== 'avx512bf16') throw error;
    rmSync(join(folder, addonName(variant)), { force: true });
    await compileVariant('avx512', folder);
    console.warn(
      `The kernels were built without AVX512-BF16, which needs GCC 10 or Clang 9: ${(error as Error).message}`,
    );
  }
}

/** Waits until no other process is compiling into `folder`, as the ranks of one job would all do at once. */
async function takeTurn(folder: string): Promise<() => void> {
  const lock = join(folder, 'compiling');
  const remove = (): void => rmSync(lock, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  // mkdir tells whether it made the folder. Times are compared with each other, as another host's clock may be off.
  for (
    let touched, since = Date.now();
    !mkdirSync(lock, { recursive: true });
    await setTimeout(HEARTBEAT_MS)
  ) {
    const latest = statSync(lock, { throwIfNoEntry: false })?.mtimeMs;
    if (latest !== touched) [touched, since] = [latest, Date.now()];
    else if (Date.now() - since > ABANDONED_MS) remove();
  }
  const heartbeat = setInterval(() => {
    mkdirSync(lock, { recursive: true });
    utimesSync(lock, new Date(), new Date());
  }, HEARTBEAT_MS);
  return () => {
    clearInterval(heartbeat);
    remove();
  };
}

/** Compiles what `choose` picks from the variants that this processor runs. `onStart` precedes the long part. */
export async function compileKernels(
  choose = (runnable: readonly Variant[]): readonly Variant[] => runnable.slice(0, 1),
  onStart?: () => void,
): Promise<void> {
  const folder = outputFolder();
  const release = await takeTurn(folder);
  try {
    if (VARIANTS.length > 1) {
      const probe = join('probe', 'probe.cc');
      const output = join(folder, addonName('probe'));
      // It is loaded here, perhaps without the runtime of a sanitizer in CXXFLAGS.
      const flags = [...LINK_FLAGS, '-fno-sanitize=all'];
      await make({ output, flags, inputs: [join(SOURCES, probe)], content: expanded(probe) });
    }
    onStart?.();
    for (const variant of choose(runnableVariants())) await compileOrFallBack(variant, folder);
  } finally {
    release();
  }
}
