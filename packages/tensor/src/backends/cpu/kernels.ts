// The fused operations in C++. Each kernel here only puts an addon function's arguments in order.
import { kernelsOnPrimitives } from '../../stock/fused-kernels.js';
import type { Kernels } from '../kernel.js';
import { convolutionKernels } from './kernels/convolution.js';
import { denseKernels } from './kernels/dense.js';
import { elementwiseKernels } from './kernels/elementwise.js';
import { graphKernels } from './kernels/graph.js';
import { gruKernels } from './kernels/gru.js';
import { lossKernels } from './kernels/losses.js';
import { transformerKernels } from './kernels/transformer.js';
import { updateKernels } from './kernels/update.js';

export const NATIVE_KERNELS: Kernels = new Map([
  ...kernelsOnPrimitives,
  ...convolutionKernels,
  ...denseKernels,
  ...elementwiseKernels,
  ...graphKernels,
  ...gruKernels,
  ...lossKernels,
  ...transformerKernels,
  ...updateKernels,
]);
