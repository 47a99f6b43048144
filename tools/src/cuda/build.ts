// npm run build:ptx: compiles the modules whose sources have changed, and removes those that have none.
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { brotliCompressSync } from 'node:zlib';
import { moduleNames, readPtx } from '@millrace/tensor/internal';
import { compileModule, installed, sourceModules, SOURCES, stampOf } from './ptx.js';

const folder = join(SOURCES, 'ptx');
const pathOf = (module: string): string => join(folder, `${module}.ptx.br`);

mkdirSync(folder, { recursive: true });
const [wanted, present] = [sourceModules(), moduleNames()];
for (const module of present) if (!wanted.includes(module)) rmSync(pathOf(module));
const stale = wanted.filter(
  (module) => !present.includes(module) || !readPtx(module).startsWith(stampOf(module)),
);
const nvcc = stale.length > 0 ? await installed('nvcc') : '';
for (const module of stale) {
  writeFileSync(pathOf(module), brotliCompressSync(await compileModule(module, nvcc)));
  console.log(`Compiled ${module}.cu`);
}
