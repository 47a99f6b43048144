// tools/gpu-check [FOLDER]: packs Node, koffi, Dawn and the built project for a GPU host that has neither Node nor a network.
// The host unpacks Node with gzip, which every host has; Node then unpacks the rest, which Brotli makes smaller.
import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { constants, createBrotliCompress } from 'node:zlib';
import { ROOT } from '../bench/harness.js';
import { projectFiles } from './files.js';

const [MIB, MOST_MIB] = [2 ** 20, 55];
const PACKED = ['run', 'node.tar', 'millrace.tar.br'];

/** Dawn opens the Vulkan loader, and NVIDIA's driver opens the others. Hosts without a screen often lack them. */
const LOADERS = ['libvulkan.so.1', 'libEGL.so.1', 'libGLdispatch.so.0'];
/** These must be the host's own, to match its driver. */
const OF_THE_HOST = /^(libc|libm|libdl|librt|libpthread|libstdc\+\+|libgcc_s)\.so/;

function fail(message: string): never {
  console.error(`Error: ${message}`);
  process.exit(2);
}

/** Each library's name and path, in the output of ldd or ldconfig. */
function librariesOf(program: string, ...args: string[]): [string, string][] {
  const { stdout } = spawnSync(program, args, { encoding: 'utf8' });
  return Array.from((stdout || '').matchAll(/^\s*(\S+) .*=> (\/\S+)/gm), ([, name, path]) => [name, path]);
}

/** Node, and beside it the libraries that `run` uses where the host has none of the name. */
function stageNode(folder: string): void {
  fs.mkdirSync(join(folder, 'spare'));
  fs.copyFileSync(process.execPath, join(folder, 'node'));
  // Without strip it is only larger.
  spawnSync('strip', [join(folder, 'node')]);
  const known = librariesOf('/sbin/ldconfig', '-p');
  const wanted = librariesOf('ldd', process.execPath).filter(([name]) => !OF_THE_HOST.test(name));
  for (const loader of LOADERS) {
    const found = known.find(([name]) => name === loader);
    if (found) wanted.push(found);
    else console.warn(`Warning: this machine has no ${loader} to pack, so the host must have it.`);
  }
  for (const [name, path] of wanted) fs.copyFileSync(path, join(folder, 'spare', name));
}

async function packProject(path: string): Promise<void> {
  const tar = spawn('tar', ['-c', '-C', ROOT, '--null', '-T', '-'], { stdio: ['pipe', 'pipe', 'inherit'] });
  tar.stdin.end(projectFiles().join('\0'));
  const params = { [constants.BROTLI_PARAM_QUALITY]: 5, [constants.BROTLI_PARAM_LGWIN]: 24 };
  await Promise.all([
    pipeline(tar.stdout, createBrotliCompress({ params }), fs.createWriteStream(path)),
    once(tar, 'close'),
  ]);
  if (tar.exitCode !== 0) fail('tar could not pack the project.');
}

const [given = join(ROOT, '.cache', 'gpu-check'), ...extra] = process.argv.slice(2);
if (extra.length > 0 || given.startsWith('-')) fail('Usage: tools/gpu-check [FOLDER]');
if (process.platform !== 'linux') fail('gpu-check packs for Linux hosts, and so runs on Linux only.');
for (const name of ['koffi', 'webgpu'])
  if (!fs.existsSync(join(ROOT, 'node_modules', name))) fail(`${name} is not installed. Run "npm ci".`);
const out = resolve(given);
if (
  fs.existsSync(out) &&
  !(fs.statSync(out).isDirectory() && fs.readdirSync(out).every((name) => PACKED.includes(name)))
)
  fail(`${given} holds something else. Name a new or empty folder.`);
fs.mkdirSync(out, { recursive: true });

const stage = fs.mkdtempSync(join(tmpdir(), 'millrace-'));
process.on('exit', () => fs.rmSync(stage, { recursive: true, force: true }));
fs.copyFileSync(join(ROOT, 'tools', 'src', 'gpu-check', 'run.sh'), join(out, 'run'));
fs.chmodSync(join(out, 'run'), 0o755);
await packProject(join(out, 'millrace.tar.br'));
stageNode(stage);
// A larger Node needs xz, on the host too.
for (const compressor of ['gzip', 'xz']) {
  execFileSync('tar', ['-cf', join(out, 'node.tar'), `--${compressor}`, '-C', stage, 'node', 'spare']);
  const size = PACKED.reduce((total, name) => total + fs.statSync(join(out, name)).size, 0) / MIB;
  if (size >= MOST_MIB) continue;
  console.log(`Packed ${size.toFixed(1)} MiB into ${out}.`);
  console.log(`Copy the folder to a host that has tar and ${compressor}, and start "run" in it.`);
  process.exit();
}
fail(`${out} is over ${MOST_MIB} MiB. Pack it with an official build of Node.`);
