// Linear layers with no bias, joined with what comes beside them in a transformer, which saves calls and passes.
import type * as tf from '@tensorflow/tfjs';
import { linear } from './linear.js';
import { type Operation, requireShape, run } from './operation.js';

export const Projections: Operation<
  { input: tf.Tensor; weights: tf.Tensor[] },
  object,
  object,
  { output: tf.Tensor[] }
> = {
  name: 'Projections',
  outputs: ({ input, weights }) => ({ output: weights.map(({ shape }) => [input.shape[0], shape[0]]) }),
  portable: ({ input, weights }) => ({ output: weights.map((weight) => linear(input, weight)) }),
};

/** `linear(input, weight)` for each weight, as for a query, a key and a value. */
export function projections(input: tf.Tensor, weights: tf.Tensor[]): tf.Tensor2D[] {
  const [rows, width = 0] = input.shape;
  requireShape('The input', input, [rows, width]);
  for (const weight of weights) requireShape('A weight', weight, [weight.shape[0], width]);
  return weights.length > 0 ? (run(Projections, { input, weights }, {}).output as tf.Tensor2D[]) : [];
}

export const AddLinear: Operation<{ residual: tf.Tensor; input: tf.Tensor; weight: tf.Tensor }> = {
  name: 'AddLinear',
  outputs: ({ residual }) => ({ output: residual.shape }),
  portable: ({ residual, input, weight }) => ({ output: residual.add(linear(input, weight)) }),
  addend: 'residual',
};

/** `residual.add(linear(input, weight))` in one pass. */
export function addLinear(residual: tf.Tensor, input: tf.Tensor, weight: tf.Tensor): tf.Tensor2D {
  const [[rows], [outputs, width]] = [input.shape, weight.shape];
  requireShape('The weight', weight, [outputs, width]);
  requireShape('The input', input, [rows, width]);
  requireShape('The residual', residual, [rows, outputs]);
  return run(AddLinear, { residual, input, weight }, {}).output as tf.Tensor2D;
}
