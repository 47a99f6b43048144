// Where tfjs-node-gpu's binding and libtensorflow are. `millrace setup tensorflow` keeps them in the user's cache, which
// outlives `npm ci`; the package's own install script, where it was allowed to run, leaves them in its folder.
import { existsSync, realpathSync } from 'node:fs';
import { createRequire } from 'node:module';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { DeviceError } from '../gpu.js';

/** The libtensorflow that tfjs-node-gpu was released with. */
export const RELEASED_VERSION = '2.9.1';

export interface Installation {
  readonly binding: string;
  /** The folder that holds libtensorflow's `lib` and `include`. */
  readonly library: string;
}

export const tensorflowHome = (): string =>
  join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'millrace', 'tensorflow');

export const installationIn = (folder = join(tensorflowHome(), 'current')): Installation => ({
  binding: join(folder, 'tfjs_binding.node'),
  library: join(folder, 'libtensorflow'),
});

function findPackage(): string | undefined {
  try {
    return dirname(createRequire(import.meta.url).resolve('@tensorflow/tfjs-node-gpu/package.json'));
  } catch {
    return undefined;
  }
}

export function packageFolder(): string {
  const folder = findPackage();
  if (folder) return folder;
  throw new DeviceError(
    'The optional package @tensorflow/tfjs-node-gpu is not installed. Install Millrace again with --ignore-scripts and without --omit=optional.',
  );
}

export function findInstallation(): Installation | undefined {
  const folder = findPackage();
  if (!folder) return undefined;
  const ofThePackage = {
    binding: join(folder, 'lib', 'napi-v8', 'tfjs_binding.node'),
    library: join(folder, 'deps'),
  };
  return [installationIn(), ofThePackage].find(({ binding }) => existsSync(binding));
}

/** Whether the library is the one built for CUDA 11.2. Its file's name tells, without loading it. */
export function isReleasedLibrary({ library }: Installation): boolean {
  const file = join(library, 'lib', 'libtensorflow.so');
  return existsSync(file) && realpathSync(file).endsWith(`.so.${RELEASED_VERSION}`);
}

/** The C++ runtime that a library brings along, if `loadError` says that the one Node started with is too old. */
export function runtimeToPreload({ library }: Installation, loadError: string): string | undefined {
  const runtime = join(library, 'lib', 'libstdc++.so.6');
  if (!/GLIBCXX_|CXXABI_/.test(loadError) || !existsSync(runtime)) return undefined;
  return join(realpathSync(library), 'lib', 'libstdc++.so.6');
}
