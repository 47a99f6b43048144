import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';

// Node reads these certificates at every start, in up to 90 ms. Only the install tests need them.
const OFFLINE = { NODE_EXTRA_CA_CERTS: '' };
const ON_CPU = { MILLRACE_DEVICE: 'cpu' };

const suite = (name, include, testTimeout, env = { ...OFFLINE, ...ON_CPU }) => ({
  test: {
    name,
    include,
    env,
    testTimeout,
    hookTimeout: testTimeout,
    expect: { poll: { timeout: 60_000 } },
    // Node loads the built packages itself, which is quicker than having Vite transform them.
    server: { deps: { external: [/packages\/\w+\/dist\//] } },
  },
  resolve: { alias: { '#support': fileURLToPath(new URL('test/support', import.meta.url)) } },
});

export default defineConfig({
  test: {
    // The default leaves one core free, which on two cores doubles the time.
    maxWorkers: '100%',
    projects: [
      suite('unit', ['packages/*/src/**/*.test.ts', 'test/{commands,release}/*.test.ts'], 180_000),
      suite('docs', ['test/docs/*.test.ts'], 600_000),
      suite('endurance', ['test/endurance/*.test.ts'], 600_000),
      suite('gpu', ['test/gpu/*.test.ts'], 600_000, OFFLINE),
      suite('tfjs', ['test/tfjs/*.test.ts'], 60_000),
      suite('mpi', ['test/mpi/*.test.ts'], 600_000),
      suite('real', ['test/real/*.test.ts'], 600_000),
      suite('interop', ['test/interop/*.test.ts'], 600_000),
      suite('install', ['test/install/*.test.ts'], 600_000, ON_CPU),
    ],
  },
});
