// More draws than `npm test` has time for, with the large ones beside tfjs's JavaScript too.
import { test } from 'vitest';
import { expectSoundOnCpu } from '../../packages/tensor/src/testing/stock-on-cpu.js';
import { KERNEL_NAMES } from '../../packages/tensor/src/testing/stock-agreement.js';

test.each(KERNEL_NAMES)("%s agrees with tfjs's JavaScript, on any number of threads", (name) =>
  expectSoundOnCpu(name, { small: 100, large: 2, isThorough: true }),
);
