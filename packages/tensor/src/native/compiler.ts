// Calls the C++ compiler directly, as node-gyp would need Python and a download. It skips what is already made.
import { execFile } from 'node:child_process';
import { createHash, randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname } from 'node:path';
import { promisify } from 'node:util';

export const words = (text = ''): string[] => text.split(/\s+/).filter(Boolean);

const COMMON_FLAGS = words(
  '-std=c++17 -O3 -Wall -Wextra -ffp-contract=fast -fPIC -pthread -fvisibility=hidden',
);

/** One call of the compiler. */
export interface Target {
  readonly output: string;
  readonly flags: readonly string[];
  /** The arguments that hold paths. They are left out of the stamp, so that a folder can be moved. */
  readonly inputs: readonly string[];
  /** What the inputs hold. */
  readonly content: string;
}

function commandOf({ flags }: Target): string[] {
  const [compiler = 'c++', ...ownFlags] = words(process.env.CXX);
  return [compiler, ...ownFlags, ...COMMON_FLAGS, ...words(process.env.CXXFLAGS), ...flags];
}

export const stampOf = (target: Target): string =>
  createHash('sha256')
    .update([...commandOf(target), target.content].join(' '))
    .digest('hex');

export function isCurrent(target: Target): boolean {
  const stamp = `${target.output}.stamp`;
  return existsSync(target.output) && existsSync(stamp) && readFileSync(stamp, 'utf8') === stampOf(target);
}

export async function make(target: Target): Promise<void> {
  if (isCurrent(target)) return;
  const { output, inputs } = target;
  const [compiler, ...flags] = commandOf(target);
  const headers = createRequire(import.meta.url)('node-api-headers') as { include_dir: string };
  const partial = `${output}.${randomUUID()}.partial`;
  mkdirSync(dirname(output), { recursive: true });
  try {
    const args = [...flags, `-I${headers.include_dir}`, ...inputs, '-o', partial];
    process.stderr.write((await promisify(execFile)(compiler, args)).stderr);
  } catch (error) {
    const { code, signal, stderr } = error as { code?: unknown; signal?: string; stderr?: string };
    const said = stderr?.slice(0, 4000).trim() || signal || `status ${String(code)}`;
    throw new Error(code === 'ENOENT' ? `there is no ${compiler}` : `${compiler} failed: ${said}`, {
      cause: error,
    });
  }
  renameSync(partial, output);
  writeFileSync(`${output}.stamp`, stampOf(target));
}
