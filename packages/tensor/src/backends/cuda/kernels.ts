// The fused operations in CUDA C++, whose sources are in cuda/.
import { kernelsOnPrimitives } from '../../stock/fused-kernels.js';
import type { Kernels } from '../kernel.js';
import { attentionKernels } from './kernels/attention.js';
import { convolutionKernels } from './kernels/convolution.js';
import { denseKernels } from './kernels/dense.js';
import { elementwiseKernels } from './kernels/elementwise.js';
import { graphKernels } from './kernels/graph.js';
import { gruKernels } from './kernels/gru.js';
import { linkKernels } from './kernels/links.js';
import { lossKernels } from './kernels/losses.js';
import { normKernels } from './kernels/norms.js';
import { updateKernels } from './kernels/update.js';

export const PTX_KERNELS: Kernels = new Map([
  ...kernelsOnPrimitives,
  ...attentionKernels,
  ...convolutionKernels,
  ...denseKernels,
  ...elementwiseKernels,
  ...graphKernels,
  ...gruKernels,
  ...linkKernels,
  ...lossKernels,
  ...normKernels,
  ...updateKernels,
]);
