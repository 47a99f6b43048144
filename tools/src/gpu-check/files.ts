// The files of the built project and of its dependencies that a check on a GPU host loads.
import { existsSync, readdirSync, readFileSync, realpathSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { ROOT } from '../bench/harness.js';

/** Large, and loaded only for reports, ONNX embedders, or by parts of tfjs-node-gpu that Millrace skips. */
const LEFT_OUT = /^(vega|vega-lite|onnxruntime-node|core-js|@mapbox\/node-pre-gyp|@types\/.*|.*musl.*)$/;
const NEVER_LOADED = /\.(map|[cm]?ts|html|tsbuildinfo|o|stamp)$|(^|\/)node_modules\//;
const LICENCE = /^licen[cs]e/i;

/** For packages that ship many builds, the one that Node loads. */
const ONLY: readonly (readonly [name: RegExp, files: RegExp])[] = [
  [/^@millrace\//, /^(dist|build|cuda\/ptx)\//],
  [/^@tensorflow\/tfjs-node-gpu$/, /^(dist|binding)\//],
  [/^@tensorflow\//, /^dist\/[^/]+\.node\.js$/],
  [/^webgpu$/, new RegExp(`^index\\.js$|^dist/${process.platform}-${process.arch}/`)],
  [/^koffi$/, /\.cjs$/],
  [/^@koromix\//, /^index\.js$|^linux_/],
  [/^parquet-wasm$/, /^node\//],
  [/^rxjs$/, /^dist\/cjs\//],
];

interface Manifest {
  readonly dependencies?: object;
  readonly optionalDependencies?: object;
}

function filesIn(folder: string, isWanted: (path: string) => boolean): string[] {
  return readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name))
    .filter((path) => !NEVER_LOADED.test(relative(folder, path)) && isWanted(relative(folder, path)));
}

function installed(name: string, from: string): string | undefined {
  const path = join(from, 'node_modules', name);
  if (existsSync(path)) return path;
  return relative(ROOT, from) === '' ? undefined : installed(name, dirname(from));
}

/** Relative to the repository. Workspaces come with their links. */
export function projectFiles(): string[] {
  const files = new Set(
    ['package.json', 'LICENSE', 'bin/millrace.js', 'bin/locate.js', 'tools/peers/pytorch_peer.py'].map(
      (path) => join(ROOT, path),
    ),
  );
  function addPackage(name: string, from: string): void {
    const link = LEFT_OUT.test(name) ? undefined : installed(name, from);
    if (!link) return;
    const folder = realpathSync(link);
    if (files.has(join(folder, 'package.json'))) return;
    if (folder !== link) files.add(link);
    const only = ONLY.find(([pattern]) => pattern.test(name))?.[1];
    const isWanted = (path: string): boolean =>
      path === 'package.json' || LICENCE.test(path) || (only?.test(path) ?? true);
    for (const path of filesIn(folder, isWanted)) files.add(path);
    const manifest = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8')) as Manifest;
    for (const needed of Object.keys({ ...manifest.dependencies, ...manifest.optionalDependencies }))
      addPackage(needed, folder);
  }
  addPackage('@millrace/cli', ROOT);
  for (const path of filesIn(join(ROOT, 'tools', 'dist'), () => true)) files.add(path);
  return [...files].map((path) => relative(ROOT, path));
}
