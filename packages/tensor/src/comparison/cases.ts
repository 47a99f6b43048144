// Cases that between them reach every GPU kernel. Sizes are awkward on purpose.
import * as tf from '@tensorflow/tfjs';
import { causalAttention, rotaryTurns } from '../ops/attention.js';
import { cachedAttention } from '../ops/cached-attention.js';
import { conv2d, type Conv2dOptions } from '../ops/convolution.js';
import { accuracy, crossEntropy } from '../ops/cross-entropy.js';
import { dropout } from '../ops/dropout.js';
import { gruScores } from '../ops/gru-classifier.js';
import { layersOf, packedGru } from '../ops/gru.js';
import { linearCrossEntropy } from '../ops/head-loss.js';
import { layerNormGelu } from '../ops/layer-norm.js';
import { type Activation, linear } from '../ops/linear.js';
import { lookup } from '../ops/lookup.js';
import { meanSquaredError } from '../ops/mean-squared-error.js';
import { type MatrixShape, muonDirections } from '../ops/muon.js';
import { addLinear, projections } from '../ops/projections.js';
import { rmsNorm } from '../ops/rms-norm.js';
import { addScaled } from '../ops/scale.js';
import { swiglu } from '../ops/swiglu.js';
import {
  type AdamRule,
  adamUpdate,
  clipFactor,
  type ParameterUpdate,
  type SgdRule,
  sgdUpdate,
} from '../ops/update.js';
import { ownVariable } from '../variables.js';
import { frozenCase, frozenTableCase } from './frozen-cases.js';
import { convolutionCases, linkCases } from './graph-cases.js';
import { type Case, labelsOf, noise, numbers, picks, positionsOf, traced } from './inputs.js';

export function linearCase([rows, inputs, outputs]: number[], activation?: Activation, draw = noise): Case {
  const shapes = [[rows, inputs], [outputs, inputs], ...(activation ? [[outputs]] : [])];
  return traced(shapes, (x, w, bias) => linear(x, w, { bias, activation }), draw);
}

const GRU_INPUTS = 7;

function gruShapes(hidden: number, layers: number, inputs = GRU_INPUTS): number[][] {
  const gates = 3 * hidden;
  const shapesOf = (_: unknown, i: number): number[][] => [
    [gates, i ? hidden : inputs],
    [gates, hidden],
    [gates],
    [gates],
  ];
  return Array.from({ length: layers }, shapesOf).flat();
}

const shrunk = (weights: tf.Tensor[]): tf.Tensor[] => weights.map((weight) => weight.mul(0.2));

export function gruCase(hidden: number, layers: number, offsets: number[]): Case {
  return traced([[offsets[offsets.length - 1], GRU_INPUTS], ...gruShapes(hidden, layers)], (x, ...weights) =>
    packedGru(x, Int32Array.from(offsets), layersOf(shrunk(weights))),
  );
}

export function gruClassifierCase(
  [hidden, layers, units, classes, inputs = GRU_INPUTS]: number[],
  offsets: number[],
): Case {
  const rows = offsets[offsets.length - 1];
  const batch = {
    values: numbers(rows * inputs),
    offsets: Int32Array.from(offsets),
    labels: labelsOf(rows, classes),
  };
  const head = [[units, layers * hidden], [units], [classes, units], [classes]];
  const shapes = [...gruShapes(hidden, layers, inputs), ...head];
  function scores(all: tf.Tensor[]): ReturnType<typeof gruScores> {
    const weights = shrunk(all);
    return gruScores(batch, { head: weights.splice(-head.length), layers: layersOf(weights) });
  }
  const loss = traced(shapes, (...all) => scores(all).loss);
  return () => [...loss(), scores(shapes.map((shape, i) => noise(shape, `input ${i}`))).accuracy];
}

/** `documents` are lengths, which fill the sequences one after another. */
export function attentionCase(
  [B, Q, T, H, K, h]: number[],
  rate: number,
  { documents, window }: { documents?: number[]; window?: number } = {},
): Case {
  const positions = documents && positionsOf(documents);
  const options = {
    sequences: B,
    heads: H,
    turns: rotaryTurns(T, h),
    dropout: { rate, seed: 3 },
    positions,
    window,
  };
  const keys = [B * T, K * h];
  return traced([[B * Q, H * h], keys, keys], (q, k, v) => causalAttention(q.mul(4), k, v, options));
}

/** The outputs for tokens that come in `pieces`, and the cache that they leave. */
export function cachedAttentionCase([H, K, h]: number[], pieces: number[], window?: number): Case {
  const room = pieces.reduce((all, count) => all + count);
  return () => {
    const [keys, values] = [0, 1].map(() => tf.variable(tf.zeros([room, K * h]), false));
    let held = 0;
    const options = { heads: H, turns: rotaryTurns(room, h), window, held: () => held };
    const outputs = pieces.map((count) => {
      const [query, key, value] = [H, K, K].map((heads, i) => noise([count, heads * h], `${held} ${i}`));
      const output = cachedAttention({ query: query.mul(4), key, value }, { keys, values }, options);
      held += count;
      return output;
    });
    const left = [keys.clone(), values.clone()];
    tf.dispose([keys, values]);
    return [...outputs, ...left];
  };
}

export function convolutionCase(
  input: number[],
  [filters, size]: number[],
  options: Conv2dOptions,
  draw = noise,
): Case {
  return traced(
    [input, [filters, input[3], size, size], [filters]],
    (x, w, bias) => conv2d(x, w, { bias, ...options }),
    draw,
  );
}

type Update = (parameters: ParameterUpdate<AdamRule & SgdRule>[], scale: tf.Scalar) => void;

/** Two updates of several parameters with clipping, and the weights and state that they leave. */
function updateCase(stateCount: number, update: Update): Case {
  const rule = {
    ...{ gradientScale: 0.9, gradientLimit: 0.3, coupledDecay: 0.1 },
    ...{ shrink: 0.01, meanGain: 0.1, squareGain: 0.4, rootCorrection: 2, epsilon: 1e-3 },
    ...{ momentum: 0.9, gain: 0.8, nesterov: true },
  };
  return () => {
    const parameters = [4301, 1, 77, 2048, 5, 300, 9, 33, 1025].map((size, i) => ({
      weights: ownVariable(numbers(size, 'w'), [size]),
      state: Array.from({ length: stateCount }, () => ownVariable(new Float32Array(size), [size])),
      rule: { ...rule, rate: 0.5 / (1 + i) },
    }));
    for (const step of [0, 1]) {
      const gradients = parameters.map(({ weights }) => noise(weights.shape, `gradient ${step}`));
      update(
        parameters.map((parameter, i) => ({ ...parameter, gradient: gradients[i] })),
        clipFactor(gradients, 30),
      );
    }
    const variables = parameters.flatMap(({ weights, state }) => [weights, ...state]);
    const results = variables.map((variable) => variable.mul(1));
    tf.dispose(variables);
    return results;
  };
}

/** Two steps' directions for square, tall and wide matrices, with clipping. */
function muonCase(): tf.Tensor[] {
  // prettier-ignore
  const matrices: MatrixShape[] = [[9, 9], [21, 6], [5, 70], [21, 6], [9, 9], [10, 8]];
  const means = matrices.map((matrix) => ownVariable(new Float32Array(matrix[0] * matrix[1]), matrix));
  const settings = { gradientScale: 0.9, gradientLimit: 0.3, momentum: 0.9, nesterov: true, steps: 5 };
  const directions = [0, 1].flatMap((step) => {
    const gradients = means.map(({ shape }, i) => noise(shape, `gradient ${step} ${i}`));
    return muonDirections(
      matrices.map((matrix, i) => ({ matrix, mean: means[i], gradient: gradients[i] })),
      { ...settings, coefficients: [3.4445, -4.775, 2.0315] },
      clipFactor(gradients, 10),
    );
  });
  tf.dispose(means);
  return directions;
}

// prettier-ignore
export const CASES: Record<string, Case> = {
  'linear, ReLU': linearCase([70, 19, 67], 'relu'),
  'linear, leaky ReLU': linearCase([3, 1, 2], 'leaky_relu'),
  'linear, many rows': linearCase([2100, 5, 9]),
  'joined projections, residual': traced([[70, 19], [67, 19], [67, 19], [19, 67]], (x, gate, up, down) =>
    addLinear(x, tf.mul(...(projections(x, [gate, up]) as [tf.Tensor, tf.Tensor])), down)),
  'large products': () => [
    linear(noise([1410, 19]), noise([1412, 19]), { bias: noise([1412]), activation: 'relu' }),
    tf.matMul(noise([132, 66, 3]), noise([132, 3, 67])),
    tf.matMul(noise([132, 3, 66]), noise([132, 3, 68]), true),
  ],
  GRU: gruCase(70, 2, [0, 4, 4, 5, 12]),
  'GRU, narrow': gruCase(3, 2, [0, 9]),
  'GRU with its head and loss': gruClassifierCase([10, 2, 21, 24], [0, 11, 12, 12, 40]),
  'GRU with six inputs and six classes': gruClassifierCase([16, 2, 32, 6, 6], [0, 7, 8, 19]),
  'cross-entropy': traced([[75, 70]], (logits) => crossEntropy(logits.mul(9), labelsOf(75, 70))),
  accuracy: () => [accuracy(noise([75, 3]), labelsOf(75, 3))],
  'head with cross-entropy': traced([[90, 6], [1100, 6]], (x, w) => linearCrossEntropy(x.mul(3), w, labelsOf(90, 1100))),
  attention: attentionCase([2, 37, 37, 4, 2, 6], 0.2),
  'attention, in documents': attentionCase([2, 135, 135, 2, 1, 6], 0.2, { documents: [1, 69, 3, 62, 100, 35] }),
  'attention, in a window': attentionCase([1, 70, 150, 2, 1, 18], 0, { documents: [140, 10], window: 9 }),
  'attention, from a cache': cachedAttentionCase([4, 2, 6], [1, 3, 1, 66, 1]),
  'attention, from a cache in a window': cachedAttentionCase([2, 1, 70], [5, 1, 2, 1], 4),
  ...Object.fromEntries([10, 32, 48, 50, 128].map((h) => [`attention, heads of ${h}`, attentionCase([1, 67, 70, 2, 1, h], 0.1)])),
  RMSNorm: traced([[70, 67], [67]], (x, gain) => rmsNorm(x, gain)),
  'layer norm, GELU and dropout': traced([[70, 67], [67], [67]], (x, gain, bias) =>
    layerNormGelu(x, gain, bias, { rate: 0.1, seed: 9 })),
  SwiGLU: traced([[5, 33], [5, 33]], (gate, up) => swiglu(gate.mul(9), up)),
  dropout: traced([[333]], (x) => dropout(x, { rate: 0.3, seed: 2 ** 32 - 1 })),
  lookup: traced([[31, 5]], (table) => lookup(table, picks(50, 31))),
  'frozen layers with adapters': frozenCase([21, 18, 34, 3]),
  'frozen table and head': frozenTableCase([20, 6, 70]),
  'scaled sum, squared error': traced([[5, 7], [5, 7]], (a, b) => meanSquaredError(addScaled(a, b, 0.2), numbers(35))),
  convolution: convolutionCase([2, 7, 6, 3], [5, 3], { padding: 1, activation: 'relu', pool: 2, flatten: true }),
  'convolution, strided': convolutionCase([3, 12, 9, 5], [6, 4], { stride: 2 }),
  ...convolutionCases([70, 9, 13, 5, 6, 900], 0.2),
  ...linkCases([3, 9, 13, 6, 40], true),
  'stock operations': traced([[4, 5, 6], [4, 5, 6]], (a, b) =>
    tf.concat([tf.matMul(a, b, true).mean(0), tf.matMul(a.transpose([0, 2, 1]).tanh(), b, false).sum(0)], 1)),
  'sums of rows': traced([[9, 70]], (x) => x.sum(1)),
  'running sums and largest values': traced([[5, 40]], (x) => x.cumsum(1).max(1)),
  'depthwise convolution and pooling': traced([[2, 7, 6, 3], [3, 2, 3, 2]], (x, filter) =>
    tf.maxPool(tf.depthwiseConv2d(x as tf.Tensor4D, filter as tf.Tensor4D, 1, 'same'), 3, 2, 'same')),
  'transposed products': traced([[2, 5, 6], [2, 7, 5]], (a, b) => tf.matMul(a, b, true, true)),
  Adam: updateCase(2, adamUpdate),
  AMSGrad: updateCase(3, adamUpdate),
  SGD: updateCase(1, sgdUpdate),
  Muon: muonCase,
};
