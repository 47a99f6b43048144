import type * as tf from '@tensorflow/tfjs';
import type { NormGeluRule } from '../../embedding/layer-norm.js';
import type { FusedKernels } from '../../ops/fused.js';
import { LEAK } from '../../ops/linear.js';
import type { NativeBackend } from '../backend.js';

type F32 = Float32Array;
type NormGeluArguments = [
  rows: number,
  width: number,
  input: F32,
  gain: F32,
  bias: F32,
  moments: F32,
  epsilon: number,
  dropoutRate: number,
  dropoutSeed: number,
];

declare module '../addon.js' {
  interface Addon {
    matMul(
      m: number,
      n: number,
      k: number,
      a: F32,
      transposeA: boolean,
      b: F32,
      transposeB: boolean,
      c: F32,
      bias: F32 | null,
      relu: boolean,
      aRowSums: F32 | null,
    ): void;
    linear(
      rows: number,
      outputs: number,
      inputs: number,
      input: F32,
      weight: F32,
      output: F32,
      bias: F32 | null,
      relu: boolean,
      leak: number,
    ): void;
    reluBackward(count: number, outputGradient: F32, output: F32, leak: number, inputGradient: F32): void;
    addScaled(count: number, a: F32 | null, b: F32, factor: number, sum: F32): void;
    normGeluForward(...args: [...NormGeluArguments, output: F32]): void;
    /** Followed by the output's gradient, and room for those of the input, the gain and the bias. */
    normGeluBackward(...args: [...NormGeluArguments, ...F32[]]): void;
  }
}

function normGeluArguments(
  backend: NativeBackend,
  tensors: readonly tf.TensorInfo[],
  { epsilon, rate, seed }: NormGeluRule,
): NormGeluArguments {
  const [rows, width] = tensors[0].shape;
  const [input, gain, bias, moments] = tensors.map((tensor) => backend.floats(tensor));
  return [rows, width, input, gain, bias, moments, epsilon, rate, seed];
}

function addScaled(
  backend: NativeBackend,
  a: tf.TensorInfo | undefined,
  b: tf.TensorInfo,
  factor: number,
): tf.TensorInfo {
  const sum = backend.allocate(b.shape);
  const values = backend.floats(sum);
  backend.addon.addScaled(values.length, backend.floatsOrNull(a), backend.floats(b), factor, values);
  return sum;
}

export const denseKernels: FusedKernels<NativeBackend> = {
  Linear(backend, [input, weight, bias], { activation }) {
    const [rows, inputs] = input.shape;
    const outputs = weight.shape[0];
    const output = backend.allocate([rows, outputs]);
    const [x, w, y] = [input, weight, output].map((tensor) => backend.floats(tensor));
    const [relu, leak] = [activation !== 'none', activation === 'leaky_relu' ? LEAK : 0];
    backend.addon.linear(rows, outputs, inputs, x, w, y, backend.floatsOrNull(bias), relu, leak);
    return [output];
  },

  ActivationGradient(backend, [outputGradient, output], { activation }) {
    const gradient = backend.allocate(output.shape);
    const [dy, y, dx] = [outputGradient, output, gradient].map((tensor) => backend.floats(tensor));
    backend.addon.reluBackward(y.length, dy, y, activation === 'relu' ? 0 : LEAK, dx);
    return [gradient];
  },

  LinearInputGradient(backend, [sumGradient, weight]) {
    const [rows, [outputs, inputs]] = [sumGradient.shape[0], weight.shape];
    const gradient = backend.allocate([rows, inputs]);
    const [dy, w, dx] = [sumGradient, weight, gradient].map((tensor) => backend.floats(tensor));
    backend.addon.matMul(rows, inputs, outputs, dy, false, w, false, dx, null, false, null);
    return [gradient];
  },

  LinearWeightGradient(backend, [sumGradient, input], { hasBias }) {
    const [[rows, outputs], inputs] = [sumGradient.shape, input.shape[1]];
    const gradients = [[outputs, inputs], ...(hasBias ? [[outputs]] : [])].map((shape) =>
      backend.allocate(shape),
    );
    const [dy, x, dw, db = null] = [sumGradient, input, ...gradients].map((tensor) => backend.floats(tensor));
    backend.addon.matMul(outputs, inputs, rows, dy, true, x, false, dw, null, false, db);
    return gradients;
  },

  AddScaled: (backend, [b, a], { factor }) => [addScaled(backend, a, b, factor)],

  MeanSquaredError(backend, [output, target]) {
    const error = addScaled(backend, output, target, -1);
    const values = backend.floats(error);
    return [backend.scalar(backend.addon.sumOfSquares(values.length, values) / values.length), error];
  },

  MeanSquaredErrorGradient(backend, [error, lossGradient]) {
    const factor = (2 * backend.floats(lossGradient)[0]) / backend.floats(error).length;
    return [addScaled(backend, undefined, error, factor)];
  },

  NormGelu(backend, inputs, rule) {
    const { shape } = inputs[0];
    const [output, moments] = [backend.allocate(shape), backend.allocate([shape[0], 2])];
    backend.addon.normGeluForward(
      ...normGeluArguments(backend, [...inputs, moments], rule),
      backend.floats(output),
    );
    return [output, moments];
  },

  NormGeluGradient(backend, [outputGradient, moments, ...inputs], rule) {
    const gradients = inputs.map(({ shape }) => backend.allocate(shape));
    backend.addon.normGeluBackward(
      ...normGeluArguments(backend, [...inputs, moments], rule),
      ...[outputGradient, ...gradients].map((tensor) => backend.floats(tensor)),
    );
    return gradients;
  },
};
