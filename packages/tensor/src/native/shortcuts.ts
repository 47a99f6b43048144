// Faster forms of the stock kernels that the tape and users' own networks lean on.
import * as tf from '@tensorflow/tfjs';
import type { NativeBackend } from './backend.js';

type Info = tf.TensorInfo;

/** `undefined` leaves a case to the stock one. */
type Shortcut = (backend: NativeBackend, a: Info, b: Info, attributes: tf.NamedAttrMap) => Info | undefined;

const shortcuts: Record<string, Shortcut> = {
  [tf.Add](backend, a, b) {
    if (!tf.util.arraysEqual(a.shape, b.shape)) return undefined;
    const sum = backend.allocate(a.shape);
    const values = backend.floats(sum);
    backend.addon.addScaled(values.length, backend.floats(a), backend.floats(b), 1, values);
    return sum;
  },

  [tf.BatchMatMul](backend, a, b, attributes) {
    const [transposeA, transposeB] = [Boolean(attributes.transposeA), Boolean(attributes.transposeB)];
    const sides = ({ shape }: Info, transposed: boolean): number[] =>
      transposed ? shape.slice(-2).reverse() : shape.slice(-2);
    const [[m, k], [depth, n]] = [sides(a, transposeA), sides(b, transposeB)];
    const outer = a.shape.slice(0, -2);
    const agree = k === depth && n !== undefined && tf.util.arraysEqual(outer, b.shape.slice(0, -2));
    if (!agree) return undefined;
    const product = backend.allocate([...outer, m, n]);
    const [left, right, out] = [a, b, product].map((tensor) => backend.floats(tensor));
    for (let i = 0; i < tf.util.sizeFromShape(outer); i++) {
      const [x, y, z] = [left.subarray(i * m * k), right.subarray(i * k * n), out.subarray(i * m * n)];
      backend.addon.matMul(m, n, k, x, transposeA, y, transposeB, z, null, false, null);
    }
    return product;
  },
};

/** The stock kernel, behind its shortcut if it has one. */
export function withShortcut({ kernelName, kernelFunc: stock }: tf.KernelConfig): tf.KernelFunc {
  if (!(kernelName in shortcuts)) return stock;
  const shortcut = shortcuts[kernelName];
  return (call) => {
    const { a, b } = call.inputs;
    const bothFloat = a?.dtype === 'float32' && b?.dtype === 'float32';
    return (bothFloat && shortcut(call.backend as NativeBackend, a, b, call.attrs ?? {})) || stock(call);
  };
}
