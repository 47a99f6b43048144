import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';

// Node reads these certificates at every start, in up to 90 ms. Only the install tests need them.
const OFFLINE = { NODE_EXTRA_CA_CERTS: '' };
const ON_CPU = { MILLRACE_DEVICE: 'cpu' };
// These leave no state in TensorFlow.js, so they can share a process, which saves a second for each file.
const WITHOUT_TENSORS = 'packages/{core,ingest,features}/src/**/*.test.ts';

const suite = (name, include, testTimeout, more = {}) => ({
  test: {
    name,
    include,
    env: { ...OFFLINE, ...ON_CPU },
    testTimeout,
    hookTimeout: testTimeout,
    expect: { poll: { timeout: 60_000 } },
    // Node loads the built packages itself, which is quicker than having Vite transform them.
    server: { deps: { external: [/packages\/\w+\/dist\//] } },
    ...more,
  },
  resolve: { alias: { '#support': fileURLToPath(new URL('test/support', import.meta.url)) } },
});

export default defineConfig({
  test: {
    // The default leaves one core free, which on two cores doubles the time.
    maxWorkers: '100%',
    projects: [
      suite('unit', ['packages/*/src/**/*.test.ts', 'test/{commands,release}/*.test.ts'], 180_000, {
        exclude: [WITHOUT_TENSORS],
      }),
      suite('unit-data', [WITHOUT_TENSORS], 180_000, {
        isolate: false,
        setupFiles: ['test/support/fresh-modules.ts'],
      }),
      suite('docs', ['test/docs/*.test.ts'], 600_000),
      suite('endurance', ['test/endurance/*.test.ts'], 600_000),
      suite('gpu', ['test/gpu/*.test.ts'], 600_000, { env: OFFLINE }),
      suite('tfjs', ['test/tfjs/*.test.ts'], 60_000),
      suite('mpi', ['test/mpi/*.test.ts'], 600_000),
      suite('real', ['test/real/*.test.ts'], 600_000),
      suite('interop', ['test/interop/*.test.ts'], 600_000),
      suite('install', ['test/install/*.test.ts'], 600_000, { env: ON_CPU }),
    ],
  },
});
