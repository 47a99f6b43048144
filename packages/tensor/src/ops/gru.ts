// PyTorch's GRU, which tfjs's own is not. N rows, I input width, H hidden width, L layers.
import * as tf from '@tensorflow/tfjs';
import { linear } from './linear.js';
import { type Operation, requireShape, run } from './operation.js';
import { withGradient } from './tape.js';

/** The 3H rows are the gates r, z and n. */
export interface GruLayer {
  /** [3H, I] in the first layer, [3H, H] above it. */
  readonly inputWeight: tf.Tensor;
  /** [3H, H] */
  readonly hiddenWeight: tf.Tensor;
  /** [3H] */
  readonly inputBias: tf.Tensor;
  /** [3H] */
  readonly hiddenBias: tf.Tensor;
}

/** `weights` has each layer's four, in the order above. */
export const Gru: Operation<{ input: tf.Tensor; weights: tf.Tensor[] }, { offsets: Int32Array }> = {
  name: 'Gru',
  outputs({ input, weights }) {
    const { layers, hidden } = gruSizes(weights);
    return { output: [input.shape[0], layers * hidden] };
  },
  portable: ({ input, weights }, { offsets }) => ({ output: portableGru(input, offsets, layersOf(weights)) }),
};

export function gruSizes(
  weights: readonly tf.TensorInfo[],
): Record<'layers' | 'inputWidth' | 'hidden', number> {
  return { layers: weights.length / 4, inputWidth: weights[0].shape[1], hidden: weights[1].shape[1] };
}

export function layersOf<T>(weights: readonly T[]): Record<keyof GruLayer, T>[] {
  return Array.from({ length: weights.length / 4 }, (_, layer) => {
    const [inputWeight, hiddenWeight, inputBias, hiddenBias] = weights.slice(4 * layer);
    return { inputWeight, hiddenWeight, inputBias, hiddenBias };
  });
}

/** The layers' weights in order, once they are seen to fit an input of this shape. */
export function checkOffsets(offsets: Int32Array, rows: number): void {
  const rises = offsets.every((offset, i) => (i === 0 ? offset === 0 : offset >= offsets[i - 1]));
  if (!rises || offsets.at(-1) !== rows) throw new RangeError(`Offsets must rise from 0 to ${rows}.`);
  if (rows === 0) throw new RangeError('A GRU needs at least one row.');
}

export function checkedGruWeights(width: number, layers: readonly GruLayer[]): tf.Tensor[] {
  if (layers.length === 0) throw new RangeError('A GRU needs at least one layer.');
  const hidden = layers[0].hiddenWeight.shape[1] ?? 0;
  const weights: tf.Tensor[] = [];
  for (const { inputWeight, hiddenWeight, inputBias, hiddenBias } of layers) {
    requireShape('An input weight', inputWeight, [3 * hidden, weights.length === 0 ? width : hidden]);
    requireShape('A hidden weight', hiddenWeight, [3 * hidden, hidden]);
    requireShape('An input bias', inputBias, [3 * hidden]);
    requireShape('A hidden bias', hiddenBias, [3 * hidden]);
    weights.push(inputWeight, hiddenWeight, inputBias, hiddenBias);
  }
  return weights;
}

/**
 * Runs a stack of GRU layers from a zero state over sequences laid end to end: sequence s is the rows
 * offsets[s] up to offsets[s + 1] of input [N, I]. Gives all layers' states at every row, [N, L * H].
 */
export function packedGru(input: tf.Tensor, offsets: Int32Array, layers: readonly GruLayer[]): tf.Tensor2D {
  const [rows, width] = input.shape;
  requireShape('The input', input, [rows, width]);
  checkOffsets(offsets, input.shape[0]);
  const weights = checkedGruWeights(input.shape[1] ?? 0, layers);
  return run(Gru, { input, weights }, { offsets }).output as tf.Tensor2D;
}

function inverseOf(order: Int32Array): Int32Array {
  const inverse = new Int32Array(order.length);
  order.forEach((row, place) => (inverse[row] = place));
  return inverse;
}

/** Reorders rows, with a gather for its gradient too: the stock one is quadratic in rows. */
function permuteRows(table: tf.Tensor, rows: Int32Array): tf.Tensor {
  return withGradient(
    table,
    () => tf.gather(table, rows),
    (gradient) => tf.gather(gradient, inverseOf(rows)),
  );
}

/** Orders the rows by step, longest sequence first, so that those still running are a leading slice. */
function portableGru(input: tf.Tensor, offsets: Int32Array, layers: readonly GruLayer[]): tf.Tensor2D {
  const sequences = Array.from(offsets.subarray(1), (end, i) => ({
    start: offsets[i],
    length: end - offsets[i],
  }));
  sequences.sort((a, b) => b.length - a.length);
  const rowsByStep = Array.from({ length: sequences[0].length }, (_, step) =>
    sequences.filter(({ length }) => length > step).map(({ start }) => start + step),
  );
  const byStep = Int32Array.from(rowsByStep.flat());
  const running = rowsByStep.map((rows) => rows.length);

  let below = permuteRows(input, byStep);
  const states = layers.map((layer) => {
    let state = tf.zeros([running[0], layer.hiddenBias.size / 3]);
    const inputSide = linear(below, layer.inputWeight, { bias: layer.inputBias });
    // tfjs has no gradient for a split into one piece.
    const pieces = running.length > 1 ? tf.split(inputSide, running) : [inputSide];
    const steps = pieces.map((fromInput) => {
      const previous = state.slice(0, fromInput.shape[0]);
      const [inputR, inputZ, inputN] = tf.split(fromInput, 3, 1);
      const fromState = linear(previous, layer.hiddenWeight, { bias: layer.hiddenBias });
      const [stateR, stateZ, stateN] = tf.split(fromState, 3, 1);
      const n = inputN.add(inputR.add(stateR).sigmoid().mul(stateN)).tanh();
      state = n.add(inputZ.add(stateZ).sigmoid().mul(previous.sub(n)));
      return state;
    });
    below = tf.concat(steps);
    return below;
  });
  return permuteRows(tf.concat(states, 1), inverseOf(byStep)) as tf.Tensor2D;
}
