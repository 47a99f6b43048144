// Loads TensorFlow.js's own test files from its package. Their imports name its source modules, which would start a
// second engine, so each is answered here from the one bundle that our backend is registered with.
import { readdirSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { basename, dirname, join } from 'node:path';
import { compileFunction } from 'node:vm';
import * as tf from '@tensorflow/tfjs';

const require = createRequire(import.meta.url);
const DIST = dirname(require.resolve('@tensorflow/tfjs-core'));

export const testFiles = [
  ...['ops', 'optimizers'].flatMap((folder) =>
    readdirSync(join(DIST, folder), { recursive: true }).map((name) => `${folder}/${name}`),
  ),
  ...['gradients', 'tensor', 'variable'].map((name) => `${name}_test.js`),
].filter((name) => name.endsWith('_test.js'));

/** Helpers that the bundle does not export. They hold no state. */
const FROM_SOURCE = ['rand_util', 'dropout_util', 'image_test_util', 'identity_pool_test'];

const BUNDLED = {
  seedrandom: require('seedrandom'),
  test_util: tf.test_util,
  util: tf.util,
  slice_util: tf.slice_util,
  broadcast_util: tf.broadcast_util,
  engine: { ENGINE: tf.engine() },
};

/** Runs a file with `globals`. `jasmineUtil` stands for the module of that name. */
export function load(name, globals, jasmineUtil) {
  function imported(path) {
    const module = basename(path);
    if (module === 'jasmine_util') return jasmineUtil;
    if (FROM_SOURCE.includes(module)) return load(join(dirname(name), `${path}.js`), globals, jasmineUtil);
    return BUNDLED[module] ?? (module.endsWith('_util') ? tf.backend_util : tf);
  }
  const exported = [];
  const body = readFileSync(join(DIST, name), 'utf8')
    .replace(/^\/\/# sourceMappingURL.*/m, '')
    .replace(/^import (?:\* as )?(.+) from ('.+');/gm, 'const $1 = imported($2);')
    .replace(/^export ((?:function|class|const) (\w+))/gm, (_, rest, own) => (exported.push(own), rest));
  const run = compileFunction(
    `'use strict';${body}\nreturn { ${exported} };`,
    ['imported', ...Object.keys(globals)],
    {
      filename: `tfjs-core/${name}`,
    },
  );
  return run(imported, ...Object.values(globals));
}
