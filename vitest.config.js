import { defineConfig } from 'vitest/config';

const suite = (name, include, testTimeout) => ({
  test: { name, include, testTimeout, hookTimeout: testTimeout },
});

export default defineConfig({
  test: {
    projects: [
      suite('unit', ['packages/*/src/**/*.test.ts', 'test/commands/*.test.ts'], 180_000),
      suite('real', ['test/real/*.test.ts'], 600_000),
      suite('interop', ['test/interop/*.test.ts'], 600_000),
    ],
  },
});
