import * as tf from '@tensorflow/tfjs';
import type { Machine, Matrix } from '../primitives/primitives.js';
import { broadcast, copied } from '../primitives/views.js';
import { withEpilogue } from './epilogue.js';
import { type Info, isEmpty, isFloat, type StockKernel, type StockKernels, using } from './stock-kernel.js';

const { sizeFromShape } = tf.util;

/** Calls `work` with an operand's matrices. They are copied only if they repeat along some outer axes and not all. */
function withMatrices<T>(
  machine: Machine,
  tensor: Info,
  outer: number[],
  transposed: boolean,
  work: (matrix: Matrix) => T,
): T {
  const [rows, stride] = tensor.shape.slice(-2);
  const count = sizeFromShape(tensor.shape.slice(0, -2));
  const matrices = (own: Info): T =>
    work({ tensor: own, stride, transposed, batchStride: count > 1 ? rows * stride : 0 });
  if (count === 1 || count === sizeFromShape(outer)) return matrices(tensor);
  const shape = [...outer, rows, stride];
  return using(machine, copied(machine, shape, broadcast(tensor, shape)), matrices);
}

const batchMatMul: StockKernel = (machine, { a, b }, { transposeA, transposeB }: tf.BatchMatMulAttrs) => {
  if (![a, b].every((side) => side.shape.length >= 2 && isFloat(side) && !isEmpty(side))) return undefined;
  const [m, k] = transposeA ? a.shape.slice(-2).reverse() : a.shape.slice(-2);
  const [depth, n] = transposeB ? b.shape.slice(-2).reverse() : b.shape.slice(-2);
  if (k !== depth) return undefined;
  const outer = tf.backend_util.assertAndGetBroadcastShape(a.shape.slice(0, -2), b.shape.slice(0, -2));
  const [c, batches] = [{ tensor: machine.allocate([...outer, m, n]), stride: n }, sizeFromShape(outer)];
  withMatrices(machine, a, outer, transposeA, (left) =>
    withMatrices(machine, b, outer, transposeB, (right) => {
      // One matrix on the right makes the batch a single, taller product.
      const isTall = !transposeA && right.batchStride === 0;
      machine.primitives.multiply({
        sizes: [isTall ? batches * m : m, n, k],
        a: left,
        b: right,
        c,
        batches: isTall ? 1 : batches,
      });
    }),
  );
  return c.tensor;
};

export const productKernels: StockKernels = {
  [tf.BatchMatMul]: batchMatMul,
  [tf._FusedMatMul]: withEpilogue(batchMatMul),
};
