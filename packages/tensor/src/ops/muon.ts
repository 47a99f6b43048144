// Muon (Jordan et al., 2024) as torch.optim.Muon has it: a matrix moves along its momentum, with every singular value
// brought near 1 by a Newton-Schulz iteration. Matrices of one shape are iterated together.
import * as tf from '@tensorflow/tfjs';
import { currentBackend } from '../backends/backend.js';
import { unshare } from '../variables.js';
import { type Operation, requireShape, run } from './operation.js';

/** What all matrices share. None of it may change from step to step. */
export interface MuonSettings {
  /** The gradient used is clamp(gradient * gradientScale * scale, ±gradientLimit). */
  readonly gradientScale: number;
  readonly gradientLimit: number;
  readonly momentum: number;
  readonly nesterov: boolean;
  /** Each step takes a singular value s to a s + b s³ + c s⁵. */
  readonly coefficients: readonly [a: number, b: number, c: number];
  readonly steps: number;
}

export type MatrixShape = readonly [rows: number, columns: number];

export interface MuonParameter {
  readonly gradient: tf.Tensor;
  /** The gradients' running mean, which is updated in place. */
  readonly mean: tf.Variable;
  /** How both are seen as a matrix. */
  readonly matrix: MatrixShape;
}

/** PyTorch divides a matrix by its norm, or by this if that is less. */
export const LEAST_NORM = 1e-7;

/** Updates the means in place. The output is the directions, joined along the gradients' first axis. */
export const MuonDirections: Operation<
  { gradients: tf.Tensor[]; scale?: tf.Tensor },
  MuonSettings & { readonly matrix: MatrixShape; readonly means: readonly tf.Variable[] }
> = {
  name: 'MuonDirections',

  outputs: ({ gradients: { 0: first, length } }) => ({
    output: first.shape.with(0, length * first.shape[0]),
  }),

  portable({ gradients, scale }, attributes) {
    const { gradientScale, gradientLimit, momentum, nesterov, coefficients, steps, matrix } = attributes;
    const moved = gradients.map((gradient, i) => {
      const scaled = gradient.mul(scale?.mul(gradientScale) ?? gradientScale);
      const used = gradientLimit < Infinity ? scaled.clipByValue(-gradientLimit, gradientLimit) : scaled;
      const mean = attributes.means[i];
      mean.assign(mean.add(used.sub(mean).mul(1 - momentum)));
      return nesterov ? used.add(mean.sub(used).mul(momentum)) : mean;
    });
    const joined = tf.concat(moved);
    const [[a, b, c], isTall] = [coefficients, matrix[0] > matrix[1]];
    let x = joined.reshape([-1, ...matrix]);
    x = x.div(x.square().sum([1, 2], true).sqrt().maximum(LEAST_NORM));
    for (let step = 0; step < steps; step++) {
      const before = x;
      x = tf.tidy(() => {
        const gram = tf.matMul(before, before, isTall, !isTall);
        const factor = gram.mul(b).add(gram.matMul(gram).mul(c));
        return before.mul(a).add(isTall ? before.matMul(factor) : factor.matMul(before));
      });
      before.dispose();
    }
    return { output: x.reshape(joined.shape) };
  },
};

/** A batch needs room for a few copies of itself, so large matrices go in several. */
const MOST_BATCH_VALUES = 2 ** 22;

/** The places of the parameters in each batch. */
function batchesOf(parameters: readonly MuonParameter[]): number[][] {
  const batches: number[][] = [];
  const filling = new Map<string, number[]>();
  for (const [place, { mean, matrix }] of parameters.entries()) {
    const key = [mean.shape, matrix].join(' ');
    let batch = filling.get(key);
    if (!batch || (batch.length + 1) * mean.size > MOST_BATCH_VALUES) {
      filling.set(key, (batch = []));
      batches.push(batch);
    }
    batch.push(place);
  }
  return batches;
}

/** What each parameter descends along, in place of its gradient. `scale` is from `clipFactor`. */
export function muonDirections(
  parameters: readonly MuonParameter[],
  settings: MuonSettings,
  scale?: tf.Scalar,
): tf.Tensor[] {
  const isInPlace = currentBackend().kernels?.has(MuonDirections);
  for (const { gradient, mean } of parameters) {
    requireShape("A parameter's gradient", gradient, mean.shape);
    if (isInPlace) unshare(mean);
  }
  const directions = new Array<tf.Tensor>(parameters.length);
  for (const places of batchesOf(parameters)) {
    const batch = places.map((place) => parameters[place]);
    const { output } = run(
      MuonDirections,
      { gradients: batch.map(({ gradient }) => gradient), scale },
      { ...settings, matrix: batch[0].matrix, means: batch.map(({ mean }) => mean) },
    );
    const [length] = batch[0].mean.shape;
    places.forEach((place, i) => (directions[place] = output.slice(i * length, length)));
    output.dispose();
  }
  return directions;
}
