// The fused operations in WGSL. Those that are not here run their portable forms on the stock kernels. No kernel
// uses atomics, so a run on one GPU repeats bit for bit.
import type { Kernels } from '../kernel.js';
import { attentionKernels } from './kernels/attention.js';
import { convolutionKernels } from './kernels/convolution.js';
import { crossEntropyKernels } from './kernels/cross-entropy.js';
import { elementwiseKernels } from './kernels/elementwise.js';
import { frozenKernels } from './kernels/frozen.js';
import { gruKernels } from './kernels/gru.js';
import { linearKernels } from './kernels/linear.js';
import { linkScoreKernels } from './kernels/link-scores.js';
import { normKernels } from './kernels/norms.js';
import { sparseKernels } from './kernels/sparse.js';
import { updateKernels } from './kernels/update.js';

export const WGSL_KERNELS: Kernels = new Map([
  ...attentionKernels,
  ...convolutionKernels,
  ...crossEntropyKernels,
  ...elementwiseKernels,
  ...frozenKernels,
  ...gruKernels,
  ...linearKernels,
  ...linkScoreKernels,
  ...normKernels,
  ...sparseKernels,
  ...updateKernels,
]);
