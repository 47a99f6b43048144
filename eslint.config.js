import js from '@eslint/js';
import nx from '@nx/eslint-plugin';
import { defineConfig } from 'eslint/config';
import typescript from 'typescript-eslint';

const mayImport = {
  core: [],
  tensor: [],
  ingest: ['core'],
  features: ['core'],
  models: ['core', 'tensor'],
  eval: ['core', 'tensor', 'features', 'models'],
  train: ['core', 'tensor', 'models'],
  recipes: ['core', 'tensor', 'ingest', 'features', 'models', 'eval', 'train'],
  cli: ['core', 'tensor', 'ingest', 'features', 'models', 'eval', 'train', 'recipes'],
};
const withoutTensorFlow = ['core', 'ingest', 'features'];
const tests = ['**/*.test.ts', '**/testing/**', 'test/**'];

export default defineConfig(
  { ignores: ['**/dist/', 'bundle/', '.nx/', '.cache/', 'data/', 'runs/', 'test/release/snapshot/'] },
  js.configs.recommended,
  typescript.configs.strict,
  {
    files: ['**/*.{js,cjs}'],
    languageOptions: {
      globals: { process: 'readonly', module: 'readonly', console: 'readonly', URL: 'readonly' },
    },
  },
  {
    files: ['**/src/**/*.ts'],
    ignores: tests,
    extends: [typescript.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: { '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }] },
  },
  {
    // The command line is the library's first user, and has no other way in.
    files: ['packages/cli/src/**/*.ts'],
    ignores: tests,
    rules: {
      'no-restricted-syntax': [
        'error',
        {
          selector: 'Literal[value=/^@millrace.\\w+.(internal|lean|dist)\\b/]',
          message: 'cli imports only public names. Move the work into recipes.',
        },
      ],
    },
  },
  {
    files: ['packages/**/*.ts'],
    plugins: { '@nx': nx },
    rules: {
      '@nx/enforce-module-boundaries': [
        'error',
        {
          // The command line loads each command on demand, and the commands import packages statically.
          checkDynamicDependenciesExceptions: ['@millrace/.*'],
          depConstraints: Object.entries(mayImport).map(([name, others]) => ({
            sourceTag: `package:${name}`,
            onlyDependOnLibsWithTags: others.map((other) => `package:${other}`),
            bannedExternalImports: withoutTensorFlow.includes(name) ? ['@tensorflow/*'] : [],
          })),
        },
      ],
    },
  },
);
