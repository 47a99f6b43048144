import * as tf from '@tensorflow/tfjs';
import type { FusedKernels } from '../../ops/fused.js';
import type { NativeBackend } from '../backend.js';

type F32 = Float32Array;
type GruArguments = [
  rows: number,
  sequences: number,
  inputWidth: number,
  hidden: number,
  layers: number,
  offsets: Int32Array,
  input: F32,
  ...weights: F32[],
];

declare module '../addon.js' {
  interface Addon {
    /** Followed by room for the states and for what the backward pass needs. */
    gruForward(...args: GruArguments): void;
    /** Followed by what was kept, the states' gradient, and room for the input's and the weights' gradients. */
    gruBackward(...args: GruArguments): void;
    gruSlices(rows: number): number;
    /** After the GRU: units, classes, the head, labels, and room for the count correct and the gradients. */
    gruClassifier(...args: (number | F32 | Int32Array | null)[]): number;
    sumRows(rows: number, width: number, table: F32, factor: number, sums: F32): void;
  }
}

function gruArguments(
  backend: NativeBackend,
  input: F32,
  weights: readonly tf.TensorInfo[],
  offsets: Int32Array,
): GruArguments {
  const [sequences, width, hidden] = [offsets.length - 1, weights[0].shape[1], weights[1].shape[1]];
  const arrays = weights.map((weight) => backend.floats(weight));
  return [offsets[sequences], sequences, width, hidden, weights.length / 4, offsets, input, ...arrays];
}

export const gruKernels: FusedKernels<NativeBackend> = {
  Gru(backend, [input, ...weights], { offsets }) {
    const [rows, layers, hidden] = [input.shape[0], weights.length / 4, weights[1].shape[1]];
    const shapes = [
      [rows, layers * hidden],
      [layers, rows, 5 * hidden],
    ];
    return backend.compute([input], shapes, ([values, ...room]) =>
      backend.addon.gruForward(...gruArguments(backend, values, weights, offsets), ...room),
    );
  },

  GruGradient(backend, [statesGradient, , kept, input, ...weights], { offsets }) {
    const shapes = [input, ...weights].map(({ shape }) => shape);
    return backend.compute([input, kept, statesGradient], shapes, ([values, ...rest]) =>
      backend.addon.gruBackward(...gruArguments(backend, values, weights, offsets), ...rest),
    );
  },

  GruClassifier(backend, weights, { values, offsets, labels, kept, withGradients }) {
    const head = weights.slice(-4);
    const size = weights.reduce((all, { shape }) => all + tf.util.sizeFromShape(shape), 0);
    const bySlice = withGradients ? [backend.allocate([backend.addon.gruSlices(labels.length), size])] : [];
    const correct = new Float32Array(1);
    const total = backend.addon.gruClassifier(
      ...gruArguments(backend, values, weights.slice(0, -4), offsets),
      head[1].shape[0],
      head[3].shape[0],
      ...head.map((part) => backend.floats(part)),
      labels,
      correct,
      backend.floatsOrNull(bySlice.at(0)),
    );
    return [backend.scalar(total / kept), backend.scalar(correct[0] / kept), ...bySlice];
  },

  GruClassifierGradient(backend, [lossGradient, bySlice], { kept, shapes }) {
    const [slices, size] = bySlice.shape;
    const all = backend.allocate([size]);
    const [sums, factor] = [backend.floats(all), kept && backend.floats(lossGradient)[0] / kept];
    backend.addon.sumRows(slices, size, backend.floats(bySlice), factor, sums);
    let end = 0;
    const views = shapes.map((shape) =>
      backend.makeTensorInfo(shape, 'float32', sums.subarray(end, (end += tf.util.sizeFromShape(shape)))),
    );
    backend.disposeIntermediateTensorInfo(all);
    return views;
  },
};
