// Compiles the kernels by calling the C++ compiler directly, as node-gyp would need Python and a download.
// Without a compiler it warns and succeeds: Millrace then runs on the portable forms.
import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { addonPath, type Variant } from './addon.js';

const words = (text = ''): string[] => text.split(/\s+/).filter(Boolean);

const folder = fileURLToPath(new URL('../../native/', import.meta.url));
const files = readdirSync(folder).map((name) => join(folder, name));
const headers = createRequire(import.meta.url)('node-api-headers') as { include_dir: string };
const [compiler = 'c++', ...compilerFlags] = words(process.env.CXX);

const commonFlags = [
  ...compilerFlags,
  ...words('-std=c++17 -O3 -Wall -Wextra -ffp-contract=fast -fPIC -shared -pthread -fvisibility=hidden'),
  `-I${headers.include_dir}`,
  // Node supplies the N-API symbols. The pool's threads outlive a worker that unloads the addon.
  ...(process.platform === 'darwin' ? ['-undefined', 'dynamic_lookup'] : ['-Wl,-z,nodelete']),
  ...words(process.env.CXXFLAGS),
];

async function build(variant: Variant, variantFlags: string[]): Promise<void> {
  const output = addonPath(variant);
  const flags = [...commonFlags, ...variantFlags];
  const hash = createHash('sha256').update([compiler, ...flags].join(' '));
  for (const file of files) hash.update(readFileSync(file));
  const stamp = hash.digest('hex');
  const stampPath = `${output}.stamp`;
  if (existsSync(output) && existsSync(stampPath) && readFileSync(stampPath, 'utf8') === stamp) return;

  mkdirSync(dirname(output), { recursive: true });
  rmSync(output, { force: true });
  const sources = files.filter((file) => file.endsWith('.cc'));
  const { stderr } = await promisify(execFile)(compiler, [...flags, ...sources, '-o', `${output}.partial`]);
  process.stderr.write(stderr);
  renameSync(`${output}.partial`, output);
  writeFileSync(stampPath, stamp);
}

try {
  await Promise.all([build('baseline', []), process.arch === 'x64' && build('avx2', ['-mavx2', '-mfma'])]);
} catch (error) {
  console.warn(
    `The native kernels were not built, so training will be slow. Install a C++17 compiler (g++ or clang++, ` +
      `or set CXX) and run "npm run build".\n${error instanceof Error ? error.message : String(error)}`,
  );
}
