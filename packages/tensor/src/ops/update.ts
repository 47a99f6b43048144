// One optimiser update of all parameters. Kernels write the weights and their state in place. A gradient is never
// written, since two parameters may share it.
import * as tf from '@tensorflow/tfjs';
import { currentBackend } from '../backends/backend.js';
import { unshare } from '../variables.js';
import { type Operation, requireShape, run } from './operation.js';

/** The gradient used is clamp(gradient * gradientScale * scale, ±gradientLimit) + coupledDecay * weights. */
export interface UpdateRule {
  readonly gradientScale: number;
  readonly gradientLimit: number;
  readonly coupledDecay: number;
  readonly rate: number;
}

/**
 * Each moving average goes its gain (1 - beta, which float32 holds better than beta) towards the new value.
 * Then weights -= shrink * weights + rate * mean / (sqrt(square) * rootCorrection + epsilon).
 */
export interface AdamRule extends UpdateRule {
  readonly shrink: number;
  readonly meanGain: number;
  readonly squareGain: number;
  readonly rootCorrection: number;
  readonly epsilon: number;
}

/** velocity = momentum * velocity + gain * gradient. */
export interface SgdRule extends UpdateRule {
  readonly momentum: number;
  readonly gain: number;
  readonly nesterov: boolean;
}

export interface ParameterUpdate<Rule> {
  readonly weights: tf.Variable;
  readonly gradient: tf.Tensor;
  /** Adam's mean, mean square and, for AMSGrad, largest mean square so far; or SGD's velocity, if it has momentum. */
  readonly state: readonly tf.Variable[];
  readonly rule: Rule;
}

/** `scale` is from `clipFactor`, and stays on the device. */
type Update<Rule> = Operation<{ scale?: tf.Tensor }, readonly ParameterUpdate<Rule>[], object, object>;

function updateBy<Rule extends UpdateRule>(
  name: string,
  apply: (parameter: ParameterUpdate<Rule>, usedGradient: tf.Tensor) => void,
): Update<Rule> {
  function usedGradient({ weights, gradient, rule }: ParameterUpdate<Rule>, scale?: tf.Tensor): tf.Tensor {
    const scaled = gradient.mul(scale?.mul(rule.gradientScale) ?? rule.gradientScale);
    const limited =
      rule.gradientLimit < Infinity ? scaled.clipByValue(-rule.gradientLimit, rule.gradientLimit) : scaled;
    return rule.coupledDecay ? limited.add(weights.mul(rule.coupledDecay)) : limited;
  }
  return {
    name,
    outputs: () => ({}),
    portable({ scale }, parameters) {
      for (const parameter of parameters) tf.tidy(() => apply(parameter, usedGradient(parameter, scale)));
      return {};
    },
  };
}

export const AdamUpdate = updateBy<AdamRule>('AdamUpdate', ({ weights, state, rule }, used) => {
  const [mean, square] = state;
  const largestSquare = state.at(2);
  mean.assign(mean.add(used.sub(mean).mul(rule.meanGain)));
  square.assign(square.add(used.square().sub(square).mul(rule.squareGain)));
  largestSquare?.assign(tf.maximum(largestSquare, square));
  const direction = mean.div((largestSquare ?? square).sqrt().mul(rule.rootCorrection).add(rule.epsilon));
  weights.assign(weights.sub(weights.mul(rule.shrink).add(direction.mul(rule.rate))));
});

export const SgdUpdate = updateBy<SgdRule>('SgdUpdate', ({ weights, state, rule }, used) => {
  const velocity = state.at(0);
  let direction = used;
  if (velocity) {
    velocity.assign(velocity.mul(rule.momentum).add(used.mul(rule.gain)));
    direction = rule.nesterov ? used.add(velocity.mul(rule.momentum)) : velocity;
  }
  weights.assign(weights.sub(direction.mul(rule.rate)));
});

function update<Rule>(
  operation: Update<Rule>,
  parameters: readonly ParameterUpdate<Rule>[],
  scale?: tf.Scalar,
): void {
  const isInPlace = currentBackend().kernels?.has(operation);
  for (const { weights, gradient, state } of parameters) {
    requireShape('A parameter', weights, weights.shape);
    requireShape("A parameter's gradient", gradient, weights.shape);
    for (const tensor of state) requireShape("A parameter's state", tensor, weights.shape);
    if (isInPlace) [weights, ...state].forEach(unshare);
  }
  run(operation, { scale }, parameters);
}

export const adamUpdate = (parameters: readonly ParameterUpdate<AdamRule>[], scale?: tf.Scalar): void =>
  update(AdamUpdate, parameters, scale);

export const sgdUpdate = (parameters: readonly ParameterUpdate<SgdRule>[], scale?: tf.Scalar): void =>
  update(SgdUpdate, parameters, scale);

export const ClipFactor: Operation<{ gradients: tf.Tensor[] }, { limit: number; guard: number }> = {
  name: 'ClipFactor',
  outputs: () => ({ output: [] }),
  portable({ gradients }, { limit, guard }) {
    const norm = tf.addN(gradients.map((gradient) => gradient.square().sum())).sqrt();
    return { output: tf.minimum(1, tf.div(limit, norm.add(guard))) };
  },
};

/** PyTorch adds this to the norm that it divides by. */
const NORM_GUARD = 1e-6;

/** What brings the L2 norm of all the gradients' values together down to `limit`. */
export function clipFactor(gradients: tf.Tensor[], limit: number): tf.Scalar {
  return run(ClipFactor, { gradients }, { limit, guard: NORM_GUARD }).output as tf.Scalar;
}
