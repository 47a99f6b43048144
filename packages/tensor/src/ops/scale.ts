// Element-wise arithmetic that the stock CPU kernels do ten times slower.
import type * as tf from '@tensorflow/tfjs';
import { currentBackend } from '../backends/backend.js';
import { Recording } from '../replay/recording.js';
import { type Operation, requireShape, run } from './operation.js';

/** factor * by * input, where `by` is a scalar on the device. Other operations' gradients use it, and it has none. */
export const Scale: Operation<{ input: tf.Tensor; by?: tf.Tensor }, { factor: number }> = {
  name: 'Scale',
  outputs: ({ input }) => ({ output: input.shape }),
  portable: ({ input, by }, { factor }) => ({ output: input.mul(by?.mul(factor) ?? factor) }),
};

export function scaled(input: tf.Tensor, factor: number, by?: tf.Tensor): tf.Tensor {
  // A loss's own gradient is mostly 1.
  const mayLook = by && (Recording.current?.isConstant(by.dataId) ?? true);
  if (factor === 1 && mayLook && currentBackend().peek?.(by)?.[0] === 1) return input.clone();
  return run(Scale, { input, by }, { factor }).output;
}

export const AddScaled: Operation<{ base: tf.Tensor; extra: tf.Tensor }, { factor: number }> = {
  name: 'AddScaled',
  outputs: ({ base }) => ({ output: base.shape }),
  portable: ({ base, extra }, { factor }) => ({ output: base.add(extra.mul(factor)) }),
  gradient: (outputGradient, _, { factor }) => ({
    base: outputGradient.clone(),
    extra: scaled(outputGradient, factor),
  }),
};

/** base + factor * extra, for tensors of one shape. */
export function addScaled<T extends tf.Tensor>(base: T, extra: T, factor: number): T {
  requireShape('The first term', base, base.shape);
  requireShape('The second term', extra, base.shape);
  return run(AddScaled, { base, extra }, { factor }).output as T;
}
