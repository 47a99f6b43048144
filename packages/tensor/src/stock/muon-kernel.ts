// Muon's directions on primitives. A step of Newton-Schulz is X ← Z X, with R = X Xᵀ and Z = a I + b R + c R².
// For an oblong X, several steps are taken on the small squares alone, as R ← Z R Z, and X is multiplied once by the
// product of their Zs. A tall X is worked on as its transpose.
import type * as tf from '@tensorflow/tfjs';
import { withScratch } from '../backends/backend.js';
import { kernelsFor } from '../backends/kernel.js';
import { LEAST_NORM, type MatrixShape, MuonDirections, type MuonSettings } from '../ops/muon.js';
import { withPrecision } from '../precision.js';
import { apply } from '../primitives/expression.js';
import type { Machine, Matrix } from '../primitives/primitives.js';
import { compile } from '../primitives/program.js';
import { broadcast, copy, evaluate, viewOf } from '../primitives/views.js';

type Info = tf.TensorInfo;

/** Gives the new momentum, the matrix to iterate on, and its squares. `gain` is 1 - momentum. */
const MOMENTUM = compile((gradient, scale, gradientScale, least, most, mean, gain, gradientShare) => {
  const used = apply('min', apply('max', gradient.mul(scale).mul(gradientScale), least), most);
  const next = mean.add(used.sub(mean).mul(gain));
  const moved = next.add(used.sub(next).mul(gradientShare));
  return [next, moved, moved.mul(moved)];
});
const INVERSE_NORM = compile((squares) => apply('div', 1, apply('max', apply('sqrt', squares), LEAST_NORM)));
const MULTIPLY = compile((x, factor) => x.mul(factor));
const POLYNOMIAL = compile((diagonal, gram, square, b, c) => diagonal.add(gram.mul(b)).add(square.mul(c)));

/** A step on the squares takes four products for three, which repays from this ratio of the sides on. */
const LEAST_OBLONG = 1.5;
/**
 * R's rounding errors grow by a² in each step, and make the iteration diverge once they near 1. This much growth,
 * which is that of PyTorch's five steps, is safe in float32. After it R is computed from X again.
 */
const MOST_GROWTH = 2.5e5;

/** How many steps to take from each R that is computed from X. */
function stagesOf([rows, columns]: MatrixShape, { steps, coefficients: [a] }: MuonSettings): number[] {
  const isOblong = Math.max(rows, columns) > LEAST_OBLONG * Math.min(rows, columns);
  let most = 1;
  while (isOblong && most < steps && a ** (2 * most + 2) <= MOST_GROWTH) most++;
  return Array.from({ length: Math.ceil(steps / most) }, (_, i) => Math.min(most, steps - i * most));
}

/** Each stage reads one of the two tensors and writes the other, starting from `x`. */
function iterate(
  machine: Machine,
  [batches, rows, columns]: readonly number[],
  [a, b, c]: MuonSettings['coefficients'],
  stages: readonly number[],
  [x, nextX]: readonly Info[],
): void {
  const [n, isTall] = [Math.min(rows, columns), rows > columns];
  const shape = [batches, n, n];
  const square = (tensor: Info): Matrix => ({ tensor, stride: n, batchStride: n * n });
  const oblong = (tensor: Info, transposed = false): Matrix => ({
    tensor,
    transposed,
    stride: columns,
    batchStride: rows * columns,
  });
  const multiply = (sizes: [number, number, number], left: Matrix, right: Matrix, tensor: Info): void =>
    machine.primitives.multiply({ sizes, batches, a: left, b: right, c: { tensor, stride: sizes[1] } });
  const multiplySquares = (left: Info, right: Info, result: Info): void =>
    multiply([n, n, n], square(left), square(right), result);

  const squares = Array.from({ length: stages[0] > 1 ? 4 : 2 }, () => shape);
  withScratch(machine, [[n, n], ...squares], (diagonal, gram, product, laterFactor, spare) => {
    copy(machine, [n, n], 0, viewOf(diagonal));
    copy(machine, [n], a, { tensor: diagonal, offset: 0, strides: [n + 1] });
    for (const steps of stages) {
      multiply([n, n, isTall ? rows : columns], oblong(x, isTall), oblong(x, !isTall), gram);
      for (let step = 0; step < steps; step++) {
        const factor = step === 0 ? product : laterFactor;
        multiplySquares(gram, gram, factor);
        const terms = [broadcast(diagonal, shape), viewOf(gram), viewOf(factor), b, c];
        evaluate(machine, POLYNOMIAL, shape, terms, [viewOf(factor)]);
        if (step < steps - 1) {
          multiplySquares(factor, gram, spare);
          multiplySquares(spare, factor, gram);
        }
        if (step === 0) continue;
        if (isTall) multiplySquares(product, factor, spare);
        else multiplySquares(factor, product, spare);
        [product, spare] = [spare, product];
      }
      if (isTall) multiply([rows, columns, n], oblong(x), square(product), nextX);
      else multiply([rows, columns, n], square(product), oblong(x), nextX);
      [x, nextX] = [nextX, x];
    }
  });
}

export const muonKernel = kernelsFor<Machine>()(MuonDirections, {
  forward(machine, { gradients, scale, output }, attributes) {
    const { gradientScale, gradientLimit, momentum, nesterov, coefficients, matrix, means } = attributes;
    const [count, size] = [gradients.length, matrix[0] * matrix[1]];
    const [shape, stages] = [[count, size], stagesOf(matrix, attributes)];
    withScratch(machine, [shape, [count, 1]], (scratch, norms) => {
      // The last stage must write the output.
      const [x, other] = stages.length % 2 === 0 ? [output, scratch] : [scratch, output];
      const clipping = [scale ? broadcast(scale, [size]) : 1, gradientScale, -gradientLimit, gradientLimit];
      for (const [i, gradient] of gradients.entries()) {
        const mean = viewOf(means[i], [size]);
        const places = [x, other].map((tensor) => ({ tensor, offset: i * size, strides: [1] }));
        const inputs = [
          viewOf(gradient, [size]),
          ...clipping,
          mean,
          1 - momentum,
          nesterov ? 1 - momentum : 0,
        ];
        evaluate(machine, MOMENTUM, [size], inputs, [mean, ...places]);
      }
      machine.primitives.reduce('sum', [count, size, 1], other, norms);
      evaluate(machine, INVERSE_NORM, norms.shape, [viewOf(norms)], [viewOf(norms)]);
      evaluate(machine, MULTIPLY, shape, [viewOf(x, shape), broadcast(norms, shape)], [viewOf(x, shape)]);
      withPrecision('float32', () => iterate(machine, [count, ...matrix], coefficients, stages, [x, other]));
    });
  },
});
