// node build.js [all|avx512bf16|avx512|avx2|baseline]: compiles those kernels, or else the fastest for this processor.
// Without a compiler it warns and succeeds: Millrace then runs on the portable forms.
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { addonName, outputFolder, VARIANTS } from './addon.js';
import { compileKernels, USE_WSL } from './compile.js';

const asked = process.argv.at(2);
const named = VARIANTS.filter((variant) => asked === variant);
if (asked && asked !== 'all' && named.length === 0)
  throw new Error(`${asked} is not one of all, ${VARIANTS.join(', ')}.`);

if (process.platform === 'win32') {
  console.warn(`The native kernels cannot be built on Windows itself, so training will be slow. ${USE_WSL}.`);
  process.exit();
}

await compileKernels(asked ? (runnable) => (asked === 'all' ? runnable : named) : undefined).catch(
  (error: Error) => {
    // An addon from older sources would not fit the TypeScript.
    for (const variant of VARIANTS) rmSync(join(outputFolder(), addonName(variant)), { force: true });
    console.warn(
      'The native kernels were not built, so training will be slow until there is a C++17 compiler that builds ' +
        `them (g++ or clang++, or set CXX): ${error.message}`,
    );
  },
);
