import { moduleNames, readPtx } from '@millrace/tensor/internal';
import { expect, test } from 'vitest';
import { sourceModules, stampOf } from '../../tools/dist/cuda/ptx.js';

test('the committed PTX was compiled from the present CUDA sources', () => {
  const stamps = moduleNames().map((module) => readPtx(module).split('\n', 1)[0]);
  expect(stamps.sort(), 'Run "npm run build:ptx".').toEqual(sourceModules().map(stampOf).sort());
});
