// The primitives in C++. native/bind_primitives.cc reads these arguments in the same order.
import type * as tf from '@tensorflow/tfjs';
import type { Addon } from '../../native/addon.js';
import { isBf16 } from '../../precision.js';
import { type Matrix, type Primitives, REDUCTIONS, type View } from '../../primitives/primitives.js';
import { sizeOf } from '../backend.js';

type Values = Float32Array | Int32Array | Uint8Array;

/** Room for the description of the longest program. */
const list = new Float64Array(1024);

export function nativePrimitives(addon: Addon, valuesOf: (tensor: tf.TensorInfo) => Values): Primitives {
  const matrix = ({
    tensor,
    offset = 0,
    stride,
    batchStride = 0,
    transposed = false,
  }: Matrix): Parameters<Addon[string]> => [offset, stride, batchStride, transposed, valuesOf(tensor)];

  return {
    evaluate({ code, literals, results, slots }, lengths, inputs, outputs, inIntegers) {
      const arrays: Values[] = [];
      let end = 0;
      const put = (value: number): unknown => (list[end++] = value);
      function putView({ tensor, offset, strides }: View): void {
        arrays.push(valuesOf(tensor));
        put(offset);
        if (strides.length > 0) strides.forEach(put);
        else put(1);
      }
      // A scalar has one axis of length 1.
      [Number(inIntegers), slots, lengths.length || 1, lengths[0] ?? 1].forEach(put);
      for (let axis = 1; axis < lengths.length; axis++) put(lengths[axis]);
      put(inputs.length + literals.length);
      for (const input of literals.length > 0 ? inputs.concat(literals) : inputs) {
        put(Number(typeof input !== 'number'));
        if (typeof input === 'number') put(input);
        else putView(input);
      }
      put(code.length);
      code.forEach(put);
      put(outputs.length);
      outputs.forEach((output, i) => (put(results[i]), putView(output)));
      addon.evaluate(end, list, ...arrays);
    },

    reduce: (reduction, sizes, input, output) =>
      addon.reduce(REDUCTIONS.indexOf(reduction), ...sizes, valuesOf(input), valuesOf(output)),

    scan: (sizes, exclusive, reverse, input, output) =>
      addon.scan(...sizes, exclusive, reverse, valuesOf(input), valuesOf(output)),

    gather(sizes, ids, input, output) {
      const given = ids instanceof Int32Array ? [ids.length, ids] : [sizeOf(ids), valuesOf(ids)];
      addon.gather(...sizes, ...given, valuesOf(input), valuesOf(output));
    },

    scatterAdd: (shape, ids, values, sums) =>
      addon.scatterAdd(...shape, ids.length, ids, valuesOf(values), valuesOf(sums)),

    multiply({ sizes, a, b, c, batches = 1, accumulates = false, residual }) {
      if (b.isPacked) {
        const [stored, output] = [valuesOf(b.tensor), valuesOf(c.tensor)];
        addon.multiplyPacked(
          ...sizes,
          accumulates,
          isBf16(),
          ...matrix(a),
          stored,
          b.transposed ?? false,
          output,
        );
        return;
      }
      const following = { ...c, batchStride: sizes[0] * c.stride };
      addon.multiply(
        ...sizes,
        batches,
        accumulates,
        isBf16(),
        residual ? valuesOf(residual) : null,
        ...matrix(a),
        ...matrix(b),
        ...matrix(following),
      );
    },

    slide: (name, window, a, b, output) =>
      addon[name](...window, isBf16(), valuesOf(a), valuesOf(b), valuesOf(output)),
  };
}
