// One workgroup walks a whole sequence, so the number of dispatches does not depend on the lengths. What does not
// depend on the state is a matrix product over all rows. N rows, H hidden width, L layers; gates are r, z, n.
import type * as tf from '@tensorflow/tfjs';
import { Gru, gruSizes, layersOf } from '../../../ops/gru.js';
import { withScratch } from '../../backend.js';
import { kernel } from '../backend.js';
import { SIGMOID } from '../shader.js';
import { type Matrix, multiply } from './product.js';

const FORWARD = `
  for (var row = offsets[group]; row < offsets[group + 1]; row++) {
    for (var j = lane; j < H; j += THREADS) {
      var sums = vec3f(bias[j], bias[H + j], bias[2 * H + j]);
      for (var i = 0; i < H; i++) {
        sums += state[i] * vec3f(weight[j * H + i], weight[(H + j) * H + i], weight[(2 * H + j) * H + i]);
      }
      let at = row * 3 * H + j;
      let r = sigmoid(inputSide[at] + sums.x);
      let z = sigmoid(inputSide[at + H] + sums.y);
      let n = 2 * sigmoid(2 * (inputSide[at + 2 * H] + r * sums.z)) - 1;
      let saved = (p.layer * p.rows + row) * 4 * H + j;
      gates[saved] = r;
      gates[saved + H] = z;
      gates[saved + 2 * H] = n;
      gates[saved + 3 * H] = sums.z;
      states[(row * p.layers + p.layer) * H + j] = n + z * (state[j] - n);
    }
    workgroupBarrier();
    for (var j = lane; j < H; j += THREADS) { state[j] = states[(row * p.layers + p.layer) * H + j]; }
    workgroupBarrier();
  }`;

/** Fills work [N, 7H]: the gradients of the input side and of the hidden side, and the state before the row. */
const backward = (hasAbove: boolean): string => `
  let first = offsets[group];
  for (var row = offsets[group + 1] - 1; row >= first; row--) {
    for (var j = lane; j < H; j += THREADS) {
      let saved = (p.layer * p.rows + row) * 4 * H + j;
      let r = gates[saved];
      let z = gates[saved + H];
      let n = gates[saved + 2 * H];
      let here = (row * p.layers + p.layer) * H + j;
      var previous = 0.0;
      if (row > first) { previous = states[here - p.layers * H]; }
      let gradient = state[j] + statesGradient[here]${hasAbove ? ' + above[row * H + j]' : ''};
      let forN = gradient * (1 - z) * (1 - n * n);
      let forInput = vec3f(forN * gates[saved + 3 * H] * r * (1 - r), gradient * (previous - n) * z * (1 - z), forN);
      let forHidden = forInput * vec3f(1, 1, r);
      for (var gate = 0; gate < 3; gate++) {
        work[(row * 7 + gate) * H + j] = forInput[gate];
        work[(row * 7 + 3 + gate) * H + j] = forHidden[gate];
        hiddenSide[gate * H + j] = forHidden[gate];
      }
      work[(row * 7 + 6) * H + j] = previous;
      state[j] = gradient * z;
    }
    workgroupBarrier();
    for (var j = lane; j < H; j += THREADS) {
      var sum = state[j];
      for (var i = 0; i < 3 * H; i++) { sum += hiddenSide[i] * weight[i * H + j]; }
      state[j] = sum;
    }
    workgroupBarrier();
  }`;

const declarationsFor = (hidden: number): string => `
  const H = ${hidden};
  var<workgroup> state: array<f32, H>;
  var<workgroup> hiddenSide: array<f32, 3 * H>;
  ${SIGMOID}`;

const inputOf = (layer: number, input: tf.TensorInfo, states: tf.TensorInfo, hidden: number): Matrix =>
  layer === 0 ? { tensor: input } : { tensor: states, offset: (layer - 1) * hidden };

export const gruKernels = [
  kernel(Gru, {
    forward(backend, { input, weights, output: states }, { offsets }, { keep }) {
      const [[rows], { layers, hidden }] = [input.shape, gruSizes(weights)];
      const gates = keep([layers, rows, 4 * hidden]);
      withScratch(backend, [[rows, 3 * hidden]], (inputSide) => {
        for (let layer = 0; layer < layers; layer++) {
          const [inputWeight, weight, inputBias, bias] = weights.slice(4 * layer);
          multiply(backend, {
            sizes: [rows, 3 * hidden, inputWeight.shape[1]],
            a: inputOf(layer, input, states, hidden),
            b: { tensor: inputWeight, transposed: true },
            c: inputSide,
            bias: inputBias,
          });
          backend.forGroups(offsets.length - 1, {
            read: { offsets, inputSide, weight, bias },
            write: { states, gates },
            ints: { rows, layers, layer },
            declarations: declarationsFor(hidden),
            body: FORWARD,
          });
        }
      });
    },

    backward(backend, { input, weights, output: states }, { offsets }, pass) {
      const { outputGradient: statesGradient, kept, gradients } = pass;
      const [[rows], { layers, hidden }] = [input.shape, gruSizes(weights)];

      withScratch(
        backend,
        [
          [rows, 7 * hidden],
          [rows, hidden],
        ],
        (work, fromAbove) => {
          for (let layer = layers - 1; layer >= 0; layer--) {
            const [inputWeight, weight] = weights.slice(4 * layer);
            const own = layersOf(gradients.weights)[layer];
            const [width, above] = [inputWeight.shape[1], layer < layers - 1 ? fromAbove : undefined];
            backend.forGroups(offsets.length - 1, {
              read: { offsets, statesGradient, above, states, gates: kept[0], weight },
              write: { work },
              ints: { rows, layers, layer },
              declarations: declarationsFor(hidden),
              body: backward(above !== undefined),
            });
            const part = (at: number, transposed = false): Matrix => ({
              tensor: work,
              offset: at * hidden,
              transposed,
            });
            multiply(backend, {
              sizes: [3 * hidden, width, rows],
              a: part(0, true),
              b: inputOf(layer, input, states, hidden),
              c: own.inputWeight,
              aRowSums: own.inputBias,
            });
            multiply(backend, {
              sizes: [3 * hidden, hidden, rows],
              a: part(3, true),
              b: part(6),
              c: own.hiddenWeight,
              aRowSums: own.hiddenBias,
            });
            multiply(backend, {
              sizes: [rows, width, 3 * hidden],
              a: part(0),
              b: { tensor: inputWeight },
              c: layer > 0 ? fromAbove : gradients.input,
            });
          }
        },
      );
    },
  }),
];
