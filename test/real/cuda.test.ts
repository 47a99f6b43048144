import { join } from 'node:path';
import { test } from 'vitest';
import { json } from '../support/command.js';
import { expectCudaToMatchCpu } from '../support/cuda.js';

const { MILLRACE_DATA, MILLRACE_CUDA_DRIVER } = process.env;

test.runIf(MILLRACE_DATA && MILLRACE_CUDA_DRIVER)("on real games cuda gives the CPU's validation loss", () =>
  expectCudaToMatchCpu(json, join(MILLRACE_DATA, 'mahjong', 'scoreboards.tar.gz')),
);
