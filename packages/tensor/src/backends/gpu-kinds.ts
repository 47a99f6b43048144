import { countCuda, mayHaveCuda, openCuda } from './cuda/device.js';
import type { GpuKind } from './gpu.js';
import { countTensorflow, openTensorflow } from './tensorflow/device.js';
import { countWebGpu, openWebGpu } from './webgpu/device.js';
import { mayHaveWebGpu } from './webgpu/host.js';

export const GPU_KINDS = {
  cuda: { mayBeThere: mayHaveCuda, count: countCuda, open: openCuda },
  webgpu: { mayBeThere: mayHaveWebGpu, count: countWebGpu, open: openWebGpu },
  // Only ever used by name.
  tensorflow: { mayBeThere: () => false, count: countTensorflow, open: openTensorflow },
} satisfies Record<string, GpuKind>;

export type GpuName = keyof typeof GPU_KINDS;
