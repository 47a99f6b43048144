// Compiles packages/tensor/cuda/*.cu to the PTX that is shipped. Users have no nvcc, so it is committed.
import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { isBf16Module } from '@millrace/tensor/internal';

export const ROOT = join(import.meta.dirname, '..', '..', '..');
export const SOURCES = join(ROOT, 'packages', 'tensor', 'cuda');

/** The oldest card that runs a module, as major * 10 + minor. */
export const capabilityOf = (module: string): number => (isBf16Module(module) ? 80 : 75);

const flagsOf = (module: string): string[] => [
  '-ptx',
  `-arch=compute_${capabilityOf(module)}`,
  '-O3',
  '-std=c++17',
];
/** nvcc writes its own version, which older drivers refuse. The tests have an old assembler accept this one. */
const PTX_VERSION = '7.0';

export const sourceModules = (): string[] =>
  readdirSync(SOURCES).flatMap((name) => (name.endsWith('.cu') ? name.slice(0, -'.cu'.length) : []));

/** A source's text, with that of the headers of ours that it includes. */
function expanded(name: string): string {
  const text = readFileSync(join(SOURCES, name), 'utf8');
  return text + [...text.matchAll(/^#include "(.+)"/gm)].map(([, header]) => expanded(header)).join('');
}

/** The first line of a module's PTX, by which a stale one shows with no nvcc at hand. */
export function stampOf(module: string): string {
  const hash = createHash('sha256').update(
    [...flagsOf(module), PTX_VERSION, expanded(`${module}.cu`)].join('\n'),
  );
  return `// ${module}.cu ${hash.digest('hex')}`;
}

/** What one of the tools/setup-*.sh scripts prints. */
export async function installed(tool: string): Promise<string> {
  return (await promisify(execFile)(join(ROOT, 'tools', `setup-${tool}.sh`))).stdout.trim();
}

export async function compileModule(module: string, nvcc: string): Promise<string> {
  const args = [...flagsOf(module), '-o', '-', `${module}.cu`];
  const { stdout } = await promisify(execFile)(nvcc, args, { cwd: SOURCES, maxBuffer: 2 ** 28 });
  const code = stdout.slice(stdout.indexOf('.version')).replace(/^\.version \S+/, `.version ${PTX_VERSION}`);
  return `${stampOf(module)}\n${code}`;
}
