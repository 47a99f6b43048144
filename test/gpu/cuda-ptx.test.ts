// The shipped PTX and the driver's binding, judged by NVIDIA's own compiler, assemblers and header.
import { execFileSync, spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { moduleNames, readPtx } from '@millrace/tensor/internal';
import { describe, expect, test } from 'vitest';
import { posing } from '#support/cuda.js';
import { scratch } from '#support/scratch.js';
import { CU, SIGNATURES } from '../../packages/tensor/dist/backends/cuda/driver.js';
import { EXPLAINED_ERRORS } from '../../packages/tensor/dist/backends/cuda/failures.js';
import { architecturesOf, assemble } from '../../tools/dist/cuda/assembler.js';
import { compileModule, installed } from '../../tools/dist/cuda/ptx.js';

const [nvcc, oldPtxas] = [await installed('nvcc'), await installed('old-ptxas')];
const kernelsIn = (module) => readPtx(module).match(/\.entry /g).length;

describe.each(moduleNames())('%s', (module) => {
  test('is what nvcc makes of its source', async () => {
    expect((await compileModule(module, nvcc)) === readPtx(module), 'Run "npm run build:ptx".').toBe(true);
  });

  test("is accepted by CUDA 12.0's assembler", async () => {
    expect(await assemble(oldPtxas, module, architecturesOf(module)[0])).toHaveLength(kernelsIn(module));
  });

  test.each(architecturesOf(module))('spills nothing on %s', async (architecture) => {
    const kernels = await assemble(join(dirname(nvcc), 'ptxas'), module, architecture);
    expect(kernels).toHaveLength(kernelsIn(module));
    expect(kernels.filter(({ stackBytes }) => stackBytes > 0)).toEqual([]);
  });
});

/** These are bound as CUDA 11.0 had them. The header declares such forms only in the driver's own view of it. */
const EARLIER_FORMS = ['cuGraphAddKernelNode', 'cuGraphInstantiate_v2', 'cuGraphExecKernelNodeSetParams'];

/** Compiles assertions against cuda.h. */
function holdInHeader(signatures, constants, errors, isDriversView = false) {
  const source = join(scratch(), 'check.cu');
  const lines = [
    isDriversView ? '#define __CUDA_API_VERSION_INTERNAL' : '',
    '#include <cuda.h>',
    'static_assert(sizeof(CUDA_KERNEL_NODE_PARAMS_v1) == 56 && offsetof(CUDA_KERNEL_NODE_PARAMS_v1, extra) == 48);',
    '#include <string_view>',
    '#include <type_traits>',
    `template <class T> constexpr bool is(char letter) {
      if (letter == 'p') return std::is_pointer_v<T>;
      if (letter == 'q') return sizeof(T) == 8 && !std::is_floating_point_v<T>;
      if (letter == 'u') return std::is_same_v<T, unsigned>;
      return sizeof(T) == 4 && (std::is_same_v<T, int> || std::is_enum_v<T>);
    }
    template <class... T> constexpr bool takes(CUresult (*)(T...), std::string_view letters) {
      size_t i = 0;
      return letters.size() == sizeof...(T) && (is<T>(letters[i++]) && ...);
    }
    #define TEXT(name) #name
    #define CURRENT(name) TEXT(name)`,
    ...Object.entries(signatures).flatMap(([name, letters]) => [
      `static_assert(takes(${name}, "${letters}"), "${name}'s parameters");`,
      // The header renames a call that has a later version.
      isDriversView
        ? ''
        : `static_assert(std::string_view(CURRENT(${name.replace(/_v2$/, '')})) == "${name}", "${name}'s version");`,
    ]),
    ...Object.entries(constants).map(([name, value]) => `static_assert(CU_${name} == ${value}, "${name}");`),
    ...errors.map((name) => `static_assert(${name} > 0);`),
  ];
  writeFileSync(source, lines.join('\n'));
  execFileSync(nvcc, ['-std=c++17', '--expt-relaxed-constexpr', '-ptx', '-o', '/dev/null', source], {
    stdio: 'pipe',
  });
}

test("the binding's signatures, constants and error names are those of cuda.h", () => {
  const inForm = (isEarlier) =>
    Object.fromEntries(
      Object.entries(SIGNATURES).filter(([name]) => EARLIER_FORMS.includes(name) === isEarlier),
    );
  holdInHeader(inForm(true), {}, [], true);
  holdInHeader(inForm(false), CU, EXPLAINED_ERRORS);
  expect(() => holdInHeader({ cuMemAlloc_v2: 'pu', cuMemFree: 'q' }, { STREAM_NON_BLOCKING: 2 }, [])).toThrow(
    /cuMemAlloc_v2's parameters[^]*cuMemFree's version[^]*STREAM_NON_BLOCKING/,
  );
});

test('a program ends well while threads of the driver still run', () => {
  const library = join(scratch(), 'libcuda.so.1');
  // The stand-in has no threads and is never unloaded. This library in front of it is like a real driver in both.
  const source = `#include <pthread.h>
    static void* spin(void*) { for (;;) sched_yield(); }
    static pthread_t thread;
    static int status = pthread_create(&thread, nullptr, spin, nullptr);`;
  const { env } = posing({}, { MILLRACE_CUDA_DRIVER: library });
  const standIn = ['-Wl,--no-as-needed', process.env.MILLRACE_CUDA_DRIVER];
  execFileSync('c++', ['-shared', '-fPIC', '-pthread', '-o', library, ...standIn, '-x', 'c++', '-'], {
    input: source,
  });
  const driver = new URL('../../packages/tensor/dist/backends/cuda/driver.js', import.meta.url);
  const program = `import('${driver}').then(({ startDriver }) => startDriver())`;
  const { status, signal, stderr } = spawnSync(process.execPath, ['-e', program], { env, encoding: 'utf8' });
  expect([status, signal], stderr).toEqual([0, null]);
});
