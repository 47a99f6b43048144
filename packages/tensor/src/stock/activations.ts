// Functions of one value, as TensorFlow.js defines them. Those of recurrent layers have its gradients at their kinks too.
import * as tf from '@tensorflow/tfjs';
import { apply, type Expression, type Term } from '../primitives/expression.js';

export type Activation = (x: Expression) => Expression;

export const clip = (x: Expression, least: Term, most: Term): Expression =>
  x.greater(most).select(most, x.less(least).select(least, x));

export const relu: Activation = (x) => apply('lessEqual', x, 0).select(0, x);
export const relu6: Activation = (x) => x.greater(6).select(6, relu(x));
export const leaky = (x: Expression, slope: Term): Expression => x.less(0).select(x.mul(slope), x);
export const sigmoid: Activation = (x) => apply('sigmoid', x);
export const tanh: Activation = (x) => apply('tanh', x);
export const hardSigmoid: Activation = (x) => clip(x.mul(0.2).add(0.5), 0, 1);

/** Near 0 the difference has few good digits, and the same rounding error in the logarithm cancels it. */
export function expm1(x: Expression): Expression {
  const power = apply('exp', x);
  const near = power.equal(1).select(x, power.sub(1).mul(x).div(apply('log', power)));
  return apply('abs', x).less(0.5).select(near, power.sub(1));
}

export function log1p(x: Expression): Expression {
  const [sum, isSmall] = [x.add(1), apply('abs', x).less(0.5)];
  const logarithm = apply('log', sum);
  return isSmall.select(sum.equal(1).select(x, logarithm.mul(x).div(sum.sub(1))), logarithm);
}

export const elu: Activation = (x) => x.less(0).select(expm1(x), x);

export const selu: Activation = (x) =>
  x.less(0).select(expm1(x).mul(tf.backend_util.SELU_SCALEALPHA), x.mul(tf.backend_util.SELU_SCALE));

export const softplus: Activation = (x) =>
  apply('max', x, 0).add(log1p(apply('exp', apply('abs', x).mul(-1))));

export const sign: Activation = (x) => x.greater(0).sub(x.less(0));

/** A half goes to the even side. */
export function round(x: Expression): Expression {
  const below = apply('floor', x);
  const [rest, isOdd] = [x.sub(below), below.sub(apply('floor', below.mul(0.5)).mul(2))];
  return below.add(rest.equal(0.5).select(isOdd, rest.greater(0.5)));
}

/** Abramowitz and Stegun's 7.1.26, which is what tfjs computes. */
export function erf(x: Expression): Expression {
  const { ERF_P, ERF_A1, ERF_A2, ERF_A3, ERF_A4, ERF_A5 } = tf.backend_util;
  const t = apply('div', 1, apply('abs', x).mul(ERF_P).add(1));
  const series = [ERF_A4, ERF_A3, ERF_A2, ERF_A1].reduce(
    (sum, factor) => sum.add(factor).mul(t),
    t.mul(ERF_A5),
  );
  return sign(x).mul(apply('sub', 1, series.mul(apply('exp', x.mul(x).mul(-1)))));
}
