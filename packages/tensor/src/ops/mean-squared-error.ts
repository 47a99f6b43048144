import * as tf from '@tensorflow/tfjs';
import { eachStep } from '../replay/each-step.js';
import { type Operation, requireShape, run } from './operation.js';
import { scaled } from './scale.js';

export const MeanSquaredError: Operation<
  { input: tf.Tensor },
  { targets: Float32Array },
  { error: tf.Tensor }
> = {
  name: 'MeanSquaredError',
  outputs: () => ({ output: [] }),
  saved: ({ input }) => ({ error: input.shape }),
  portable: ({ input }, { targets }) => ({
    output: input.sub(tf.tensor(targets, input.shape)).square().mean(),
  }),
  gradient: (lossGradient, { error }) => ({ input: scaled(error, 2 / error.size, lossGradient) }),
};

/** The mean over all elements. `targets` are in the order of `output`'s values. */
export function meanSquaredError(output: tf.Tensor, targets: Float32Array): tf.Scalar {
  requireShape('The output', output, output.shape);
  if (targets.length !== output.size)
    throw new RangeError(
      `There are ${targets.length} targets for an output of [${output.shape.join(', ')}].`,
    );
  return run(MeanSquaredError, { input: output }, eachStep({ targets })).output as tf.Scalar;
}
