// `millrace setup tensorflow`. A new set-up is built and loaded beside the current one, and only then takes its place.
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { mkdir, rename, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { DeviceError } from '../gpu.js';
import { checkCompiler, compileBinding } from './compile.js';
import {
  tensorflowHome,
  type Installation,
  installationIn,
  packageFolder,
  RELEASED_VERSION,
  runtimeToPreload,
} from './installation.js';
import { type Fetching, isAddress, placeLibrary } from './library.js';

const RELEASED_ARCHIVE = `https://storage.googleapis.com/tensorflow/libtensorflow/libtensorflow-gpu-linux-x86_64-${RELEASED_VERSION}.tar.gz`;
/** As the Bazel rules of github.com/wamuir/graft pin it for this address. */
const RELEASED_SHA256 = '20c46f761d5905f592c4eac0812e8e50d9cb439f9440a9391912cf4c02ed8be8';

export interface TensorflowSetupOptions extends Fetching {
  /** An address, a tar archive, or a folder with `lib` and `include`. TensorFlow's own release unless given. */
  readonly from?: string;
  readonly onStage?: (stage: string) => void;
}

export interface TensorflowSetup {
  readonly folder: string;
  /** libtensorflow's. */
  readonly version: string;
  /** Of the archive that it came from. */
  readonly sha256?: string;
  /** What Node must have in LD_PRELOAD to load it. */
  readonly preload?: string;
}

const PRINT_VERSION = `try { console.log(require(process.argv[1]).TF_Version) }
  catch (error) { console.error(error.message); process.exit(1) }`;

/** In another process, since a library that is built for other processors ends the one that loads it. */
function tryLoading(installation: Installation, preload?: string): Omit<TensorflowSetup, 'folder'> | Error {
  const { status, signal, stdout, stderr } = spawnSync(
    process.execPath,
    ['-e', PRINT_VERSION, installation.binding],
    {
      encoding: 'utf8',
      env: { ...process.env, LD_PRELOAD: preload, CUDA_VISIBLE_DEVICES: '-1', TF_CPP_MIN_LOG_LEVEL: '3' },
    },
  );
  if (status === 0) return { version: stdout.trim(), preload };
  const runtime = preload ? undefined : runtimeToPreload(installation, stderr);
  if (runtime) return tryLoading(installation, runtime);
  return new DeviceError(
    `This libtensorflow does not load (${signal ?? stderr.trim()}). Give --from one that is built for this machine.`,
  );
}

/** The caller must be the only one at work in `tensorflowHome()`. */
export async function setUpTensorflow(options: TensorflowSetupOptions = {}): Promise<TensorflowSetup> {
  const { from = RELEASED_ARCHIVE, signal, onStage } = options;
  const { sha256 = from === RELEASED_ARCHIVE ? RELEASED_SHA256 : undefined } = options;
  if (process.platform !== 'linux')
    throw new DeviceError(
      'tensorflow can be set up on Linux only. Use --device cuda or webgpu, which need no set-up.',
    );
  if (options.from === undefined && process.arch !== 'x64')
    throw new DeviceError('TensorFlow releases libtensorflow for x86-64 only. Give one to --from.');
  packageFolder();
  const [folder, partial] = [join(tensorflowHome(), 'current'), join(tensorflowHome(), 'partial')];

  const sourceFile = join(folder, 'source');
  const [source, checksum] = existsSync(sourceFile) ? readFileSync(sourceFile, 'utf8').split('\n') : [];
  if (isAddress(from) && source === from && checksum === (sha256 ?? checksum)) {
    const loaded = tryLoading(installationIn(folder));
    if (!(loaded instanceof Error)) return { folder, ...loaded, sha256: checksum };
  }

  // Before the download, which is long.
  await checkCompiler();
  await rm(partial, { recursive: true, force: true });
  await mkdir(partial, { recursive: true });
  try {
    const installation = installationIn(partial);
    onStage?.(`Taking libtensorflow from ${from}`);
    const found = await placeLibrary(from, installation.library, { ...options, sha256 });
    onStage?.('Building the binding');
    await compileBinding(installation, signal);
    const loaded = tryLoading(installation);
    signal?.throwIfAborted();
    if (loaded instanceof Error) throw loaded;
    await writeFile(join(partial, 'source'), `${from}\n${found ?? ''}`);
    await rm(folder, { recursive: true, force: true });
    await rename(partial, folder);
    // An unpacked runtime has moved with the folder.
    return { folder, ...loaded, sha256: found, preload: loaded.preload?.replace(partial, () => folder) };
  } finally {
    await rm(partial, { recursive: true, force: true });
  }
}
