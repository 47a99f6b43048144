// One optimiser update of one parameter. Kernels write in place, so the weights and each piece of state must
// come from `ownVariable`. The gradient is never written, since two parameters may share it.
import * as tf from '@tensorflow/tfjs';
import { NativeBackend } from '../native/backend.js';
import { readsAreCostly } from '../reading.js';
import { hasKernel, ranInPlace, requireShape, runKernel } from './fused.js';

/** The gradient used is clamp(gradient * gradientScale, ±gradientLimit) + coupledDecay * weights. */
export interface UpdateRule {
  readonly gradientScale: number;
  /** A further scale, on a device where `clipFactor` gives a tensor. */
  readonly scaleOnDevice?: tf.Scalar;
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

declare module './fused.js' {
  interface Attributes {
    AdamUpdate: AdamRule;
    SgdUpdate: SgdRule;
  }
}

function copyOf(values: Float32Array): Float32Array {
  const backend = tf.backend();
  const copy =
    backend instanceof NativeBackend ? backend.pool.fresh(values.length) : new Float32Array(values.length);
  copy.set(values);
  return copy;
}

/** A float32 variable with memory of its own. It has no name, as tfjs's names are global. */
export function ownVariable(values: Float32Array, shape: readonly number[]): tf.Variable {
  return tf.tidy(() => tf.variable(tf.tensor(copyOf(values), [...shape])));
}

/** Replaces a variable's values with a copy of `values`. */
export function overwrite(variable: tf.Variable, values: Float32Array): void {
  tf.tidy(() => variable.assign(tf.tensor(copyOf(values), variable.shape)));
}

function usedGradient(weights: tf.Tensor, gradient: tf.Tensor, rule: UpdateRule): tf.Tensor {
  const scaled = gradient.mul(rule.scaleOnDevice?.mul(rule.gradientScale) ?? rule.gradientScale);
  const limited =
    rule.gradientLimit < Infinity ? scaled.clipByValue(-rule.gradientLimit, rule.gradientLimit) : scaled;
  return rule.coupledDecay ? limited.add(weights.mul(rule.coupledDecay)) : limited;
}

function checked(weights: tf.Variable, gradient: tf.Tensor, state: readonly tf.Variable[]): tf.Tensor[] {
  const tensors = [weights, gradient, ...state];
  for (const tensor of tensors) requireShape("A parameter's gradient or state", tensor, weights.shape);
  return tensors;
}

/** `state` is the mean, the mean square and, for AMSGrad, the largest mean square so far. */
export function adamUpdate(
  weights: tf.Variable,
  gradient: tf.Tensor,
  state: readonly tf.Variable[],
  rule: AdamRule,
): void {
  const tensors = checked(weights, gradient, state);
  if (ranInPlace('AdamUpdate', tensors, rule)) return;
  tf.tidy(() => {
    const [mean, square] = state;
    const largestSquare = state.at(2);
    const used = usedGradient(weights, gradient, rule);
    mean.assign(mean.add(used.sub(mean).mul(rule.meanGain)));
    square.assign(square.add(used.square().sub(square).mul(rule.squareGain)));
    largestSquare?.assign(tf.maximum(largestSquare, square));
    const direction = mean.div((largestSquare ?? square).sqrt().mul(rule.rootCorrection).add(rule.epsilon));
    weights.assign(weights.sub(weights.mul(rule.shrink).add(direction.mul(rule.rate))));
  });
}

/** `state` is the velocity, or empty without momentum. */
export function sgdUpdate(
  weights: tf.Variable,
  gradient: tf.Tensor,
  state: readonly tf.Variable[],
  rule: SgdRule,
): void {
  const tensors = checked(weights, gradient, state);
  if (ranInPlace('SgdUpdate', tensors, rule)) return;
  tf.tidy(() => {
    const velocity = state.at(0);
    let direction = usedGradient(weights, gradient, rule);
    if (velocity) {
      velocity.assign(velocity.mul(rule.momentum).add(direction.mul(rule.gain)));
      direction = rule.nesterov ? direction.add(velocity.mul(rule.momentum)) : velocity;
    }
    weights.assign(weights.sub(direction.mul(rule.rate)));
  });
}

/** The L2 norm of all the tensors' values together. */
export function jointNorm(tensors: readonly tf.Tensor[]): tf.Scalar {
  if (hasKernel('JointNorm')) return runKernel('JointNorm', tensors, {})[0] as tf.Scalar;
  return tf.tidy(() => tf.addN(tensors.map((tensor) => tensor.square().sum<tf.Scalar>())).sqrt());
}

/** PyTorch adds this to the norm that it divides by. */
const NORM_GUARD = 1e-6;

/** What brings the gradients' joint norm down to `limit`. It stays a tensor where reading it would cost. */
export function clipFactor(gradients: readonly tf.Tensor[], limit: number): number | tf.Scalar {
  const norm = jointNorm(gradients);
  if (readsAreCostly()) return tf.minimum(1, tf.div(limit, norm.add(NORM_GUARD)));
  return Math.min(1, limit / (norm.dataSync()[0] + NORM_GUARD));
}
