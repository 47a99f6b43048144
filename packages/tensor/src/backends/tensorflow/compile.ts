// Compiles tfjs-node-gpu's binding by calling the compiler directly, as node-gyp would need Python and a download.
import { execFile } from 'node:child_process';
import { readFile, writeFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { basename, dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { DeviceError } from '../gpu.js';
import { type Installation, packageFolder } from './installation.js';

/**
 * The binding numbers its tensors with an int32 that only rises. A long run makes more than 2^31 of them, after
 * which none would be freed, and later new ones would take the ids of live ones. So the count wraps to 0 and skips
 * ids in use. It starts just short of the wrap, so that every run goes through it.
 */
const REPAIRS = [
  [': next_tensor_id_(0),', ': next_tensor_id_(INT32_MAX - 100),'],
  [
    'return tfe_handle_map_.insert(std::make_pair(next_tensor_id_++, tfe_handle))',
    `do next_tensor_id_ = next_tensor_id_ == INT32_MAX ? 0 : next_tensor_id_ + 1;
  while (tfe_handle_map_.count(next_tensor_id_));
  return tfe_handle_map_.insert(std::make_pair(next_tensor_id_, tfe_handle))`,
  ],
] as const;

async function runCompiler(args: readonly string[], signal?: AbortSignal): Promise<void> {
  const [compiler = 'c++', ...flags] = (process.env.CXX ?? '').split(/\s+/).filter(Boolean);
  try {
    await promisify(execFile)(compiler, [...flags, ...args], { signal });
  } catch (error) {
    signal?.throwIfAborted();
    const { code, stderr = '' } = error as { code?: unknown; stderr?: string };
    throw new DeviceError(
      code === 'ENOENT'
        ? `There is no ${compiler} to build the binding with. Install g++ or clang++, or set CXX.`
        : `The binding does not build against this libtensorflow. Use a 2.x build for this machine.\n${stderr.slice(0, 2000).trim()}`,
    );
  }
}

export async function checkCompiler(): Promise<void> {
  await runCompiler(['--version']);
}

export async function compileBinding(
  { binding, library }: Installation,
  signal?: AbortSignal,
): Promise<void> {
  const sources = join(packageFolder(), 'binding');
  const repaired = join(dirname(binding), 'tfjs_backend.cc');
  const original = await readFile(join(sources, 'tfjs_backend.cc'), 'utf8');
  await writeFile(
    repaired,
    REPAIRS.reduce((text, [before, after]) => text.replace(before, after), original),
  );
  const headers = createRequire(import.meta.url)('node-api-headers') as { include_dir: string };
  await runCompiler(
    [
      ...['-std=c++17', '-O1', '-w', '-fPIC', '-shared', '-DNAPI_VERSION=8', '-o', binding],
      ...[headers.include_dir, sources, join(library, 'include')].map((folder) => `-I${folder}`),
      ...[repaired, join(sources, 'tfjs_binding.cc')],
      ...[`-L${join(library, 'lib')}`, '-Wl,--no-as-needed', '-ltensorflow', '-ltensorflow_framework'],
      // Relative, so that the folder can be renamed into place.
      `-Wl,-rpath,$ORIGIN/${basename(library)}/lib`,
    ],
    signal,
  );
}
