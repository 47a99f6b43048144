// Cases that between them reach every kernel on tensor cores. A product's operands here are values that a bf16 holds,
// so it must agree with float32 as closely as any other kernel.
import * as tf from '@tensorflow/tfjs';
import { linearCrossEntropy } from '../ops/head-loss.js';
import { projections } from '../ops/projections.js';
import { attentionCase, convolutionCase, linearCase } from './cases.js';
import { bf16Noise, type Case, labelsOf, traced } from './inputs.js';

/**
 * For an operation that rounds what it has computed, such as a softmax. A rounding is out by at most 2^-8, and a
 * query's gradient meets six: of the query, the key twice, the value, the output's gradient and the slope.
 */
const rounding = (compute: Case): Case => Object.assign(() => compute(), { tolerance: 6 * 2 ** -8 });

const productCase =
  (a: number[], b: number[], transposesA: boolean, transposesB: boolean): Case =>
  () => [tf.matMul(bf16Noise(a, 'a'), bf16Noise(b, 'b'), transposesA, transposesB)];

// prettier-ignore
export const BF16_CASES: Record<string, Case> = {
  'bf16 linear, ReLU': linearCase([70, 19, 67], 'relu', bf16Noise),
  'bf16 linear, many rows': linearCase([2100, 5, 9], 'none', bf16Noise),
  // No ReLU: of so many sums, a card's own rounding could put one on the other side of zero.
  'bf16 linear, wide': linearCase([68, 1412, 1284], 'none', bf16Noise),
  'bf16 joined projections': traced([[300, 19], [67, 19], [8, 19]], (x, ...weights) => tf.concat(projections(x, weights), 1), bf16Noise),
  'bf16 large products': productCase([120, 66, 36], [120, 36, 68], false, false),
  'bf16 large products, split': productCase([772, 2052], [1028, 2052], false, true),
  'bf16 transposed products': productCase([2, 45, 6], [2, 7, 45], true, true),
  'bf16 convolution': convolutionCase([2, 7, 6, 3], [5, 3], { padding: 1, activation: 'relu', pool: 2 }, bf16Noise),
  'bf16 convolution, strided': convolutionCase([3, 22, 19, 17], [6, 4], { stride: 2 }, bf16Noise),
  'bf16 head with cross-entropy': rounding(traced([[90, 6], [1100, 6]], (x, w) => linearCrossEntropy(x, w, labelsOf(90, 1100)))),
  'bf16 attention, in documents': rounding(attentionCase([2, 135, 135, 2, 1, 6], 0.2, { documents: [1, 69, 3, 62, 100, 35] })),
  'bf16 attention, in a window': rounding(attentionCase([1, 70, 150, 2, 1, 66], 0, { documents: [140, 10], window: 9 })),
  ...Object.fromEntries([8, 32, 48, 50, 128].map((h) => [`bf16 attention, heads of ${h}`, rounding(attentionCase([1, 131, 140, 2, 1, h], 0.1))])),
};
