import type * as tf from '@tensorflow/tfjs';
import { type Dropout, dropout, withDropout } from './dropout.js';
import { type Operation, requireShape, run } from './operation.js';

/** PyTorch's default. */
export const LAYER_NORM_EPSILON = 1e-5;

export interface NormGeluRule extends Dropout {
  readonly epsilon: number;
}

/** `moments` is two numbers for each row, from which a kernel normalises it again. */
export const NormGelu: Operation<
  Record<'input' | 'gain' | 'bias', tf.Tensor>,
  NormGeluRule,
  { moments: tf.Tensor }
> = {
  name: 'NormGelu',
  outputs: ({ input }) => ({ output: input.shape }),
  saved: ({ input }) => ({ moments: [input.shape[0], 2] }),
  portable({ input, gain, bias }, rule) {
    const centred = input.sub(input.mean(1, true));
    const scale = centred.square().mean(1, true).add(rule.epsilon).rsqrt();
    const x = centred.mul(scale).mul(gain).add(bias);
    return { output: dropout(x.mul(x.mul(Math.SQRT1_2).erf().add(1).mul(0.5)), rule) };
  },
};

/** PyTorch's `LayerNorm`, exact `GELU` and `Dropout` in turn, on [rows, width] with a gain and bias of [width]. */
export function layerNormGelu(
  input: tf.Tensor,
  gain: tf.Tensor,
  bias: tf.Tensor,
  dropped?: Dropout,
): tf.Tensor2D {
  const [width] = gain.shape;
  requireShape('The gain', gain, [width]);
  requireShape('The bias', bias, [width]);
  requireShape('The input', input, [input.shape[0], width]);
  const rule = withDropout({ epsilon: LAYER_NORM_EPSILON }, dropped);
  return run(NormGelu, { input, gain, bias }, rule).output as tf.Tensor2D;
}
