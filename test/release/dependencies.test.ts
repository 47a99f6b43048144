// In the workspace every package finds every dependency. Packed, it finds only those that it declares.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from '#support/command';
import { expect, test } from 'vitest';

const PACKAGES = readdirSync(join(ROOT, 'packages'));
/** Loaded through `createRequire`, where no import names them. */
const REQUIRED = {
  core: ['parquet-wasm'],
  ingest: ['zstddec'],
  tensor: ['@tensorflow/tfjs-node-gpu', 'node-api-headers'],
};
const IMPORT = /(?:^(?:import|export|}) .*?from |^import |\bimport\()'((?:@[\w-]+\/)?[\w-][\w.-]*)['/]/gm;

const read = (...path) => readFileSync(join(ROOT, ...path), 'utf8');
const manifestOf = (name) => JSON.parse(read('packages', name, 'package.json'));

test.each(PACKAGES)('@millrace/%s declares exactly what it imports', (name) => {
  const imported = readdirSync(join(ROOT, 'packages', name, 'src'), { recursive: true })
    .filter((path) => path.endsWith('.ts') && !/\.test\.ts$|\btesting\//.test(path))
    .flatMap((path) => [...read('packages', name, 'src', path).matchAll(IMPORT)].map(([, from]) => from));
  const { dependencies, optionalDependencies } = manifestOf(name);
  expect(Object.keys({ ...dependencies, ...optionalDependencies }).sort()).toEqual(
    [...new Set([...imported, ...(REQUIRED[name] ?? [])])].sort(),
  );
});

test.each(['dependencies', 'optionalDependencies'])('the command has the %s of its packages', (field) => {
  const lines = (manifest) => Object.entries(manifest[field] ?? {}).map((entry) => entry.join(' '));
  const needed = PACKAGES.map(manifestOf)
    .flatMap(lines)
    .filter((line) => !line.startsWith('@millrace/'));
  expect(lines(JSON.parse(read('package.json'))).sort()).toEqual([...new Set(needed)].sort());
});
