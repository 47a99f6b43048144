// The native backend's kernels: each allocates its outputs and calls the addon. Shapes are checked in ops/.
import * as tf from '@tensorflow/tfjs';
import { type FusedKernels, registerFusedKernels } from '../ops/fused.js';
import type { UpdateRule } from '../ops/update.js';
import type { ClassifiedArguments, GruArguments, UpdateArguments } from './addon.js';
import type { NativeBackend } from './backend.js';

type Info = tf.TensorInfo;

function gruArguments(
  backend: NativeBackend,
  [input, states, gates]: readonly Info[],
  offsets: Int32Array,
): GruArguments {
  const [layers, rows, fourHidden] = gates.shape;
  return [
    rows,
    offsets.length - 1,
    input.shape[1],
    fourHidden / 4,
    layers,
    offsets,
    backend.floats(input),
    backend.floats(states),
    backend.floats(gates),
  ];
}

function classified(backend: NativeBackend, logits: Info, labels: Int32Array): ClassifiedArguments {
  return [logits.shape[0], logits.shape[1], backend.floats(logits), labels];
}

function updateArguments(
  backend: NativeBackend,
  weights: Info,
  gradient: Info,
  rule: UpdateRule,
): UpdateArguments {
  const values = backend.floats(weights);
  const { gradientScale, gradientLimit, coupledDecay, rate } = rule;
  return [values.length, values, backend.floats(gradient), gradientScale, gradientLimit, coupledDecay, rate];
}

function floatsOrNull(backend: NativeBackend, tensor: Info | undefined): Float32Array | null {
  return tensor ? backend.floats(tensor) : null;
}

const fusedKernels: FusedKernels<NativeBackend> = {
  Linear(backend, [input, weight, bias], { activation }) {
    const [rows, inputs] = input.shape;
    const outputs = weight.shape[0];
    const output = backend.allocate([rows, outputs]);
    const [x, w, y] = [input, weight, output].map((tensor) => backend.floats(tensor));
    const relu = activation === 'relu';
    backend.addon.matMul(
      rows,
      outputs,
      inputs,
      x,
      false,
      w,
      true,
      y,
      floatsOrNull(backend, bias),
      relu,
      null,
    );
    return [output];
  },

  LinearGradient(backend, [input, weight, output, outputGradient], { activation }) {
    const [rows, inputs] = input.shape;
    const outputs = weight.shape[0];
    const masked = activation === 'relu' ? backend.allocate(output.shape) : undefined;
    const gradients = [input.shape, weight.shape, [outputs]].map((shape) => backend.allocate(shape));
    const [x, w, dy, dx, dw, db] = [input, weight, masked ?? outputGradient, ...gradients].map((tensor) =>
      backend.floats(tensor),
    );
    if (masked)
      backend.addon.reluBackward(dy.length, backend.floats(outputGradient), backend.floats(output), dy);
    backend.addon.matMul(rows, inputs, outputs, dy, false, w, false, dx, null, false, null);
    backend.addon.matMul(outputs, inputs, rows, dy, true, x, false, dw, null, false, db);
    if (masked) backend.disposeIntermediateTensorInfo(masked);
    return gradients;
  },

  Gru(backend, [input, ...weights], { offsets }) {
    const [rows, layers, hidden] = [input.shape[0], weights.length / 4, weights[1].shape[1]];
    const outputs = [backend.allocate([rows, layers * hidden]), backend.allocate([layers, rows, 4 * hidden])];
    backend.addon.gruForward(
      ...gruArguments(backend, [input, ...outputs], offsets),
      ...weights.map((weight) => backend.floats(weight)),
    );
    return outputs;
  },

  GruGradient(backend, [statesGradient, states, gates, input, ...weights], { offsets }) {
    const gradients = [input, ...weights].map(({ shape }) => backend.allocate(shape));
    backend.addon.gruBackward(
      ...gruArguments(backend, [input, states, gates], offsets),
      ...[...weights, statesGradient, ...gradients].map((tensor) => backend.floats(tensor)),
    );
    return gradients;
  },

  CrossEntropy(backend, [logits], { labels, kept }) {
    const logSums = backend.allocate([labels.length]);
    const total = backend.addon.crossEntropy(...classified(backend, logits, labels), backend.floats(logSums));
    return [backend.scalar(total / kept), logSums];
  },

  CrossEntropyGradient(backend, [logits, logSums, lossGradient], { labels, kept }) {
    const gradient = backend.allocate(logits.shape);
    backend.addon.crossEntropyBackward(
      ...classified(backend, logits, labels),
      backend.floats(logSums),
      backend.floats(lossGradient)[0] / kept,
      backend.floats(gradient),
    );
    return [gradient];
  },

  Accuracy(backend, [logits], { labels, kept }) {
    return [backend.scalar(backend.addon.countCorrect(...classified(backend, logits, labels)) / kept)];
  },

  JointNorm(backend, tensors) {
    let total = 0;
    for (const values of tensors.map((tensor) => backend.floats(tensor))) {
      total += backend.addon.sumOfSquares(values.length, values);
    }
    return [backend.scalar(Math.sqrt(total))];
  },

  AdamUpdate(backend, [weights, gradient, mean, square, largestSquare], rule) {
    backend.addon.adamUpdate(
      ...updateArguments(backend, weights, gradient, rule),
      backend.floats(mean),
      backend.floats(square),
      floatsOrNull(backend, largestSquare),
      rule.shrink,
      rule.meanGain,
      rule.squareGain,
      rule.rootCorrection,
      rule.epsilon,
    );
    return [];
  },

  SgdUpdate(backend, [weights, gradient, velocity], rule) {
    backend.addon.sgdUpdate(
      ...updateArguments(backend, weights, gradient, rule),
      floatsOrNull(backend, velocity),
      rule.momentum,
      rule.gain,
      rule.nesterov,
    );
    return [];
  },
};

/** Faster forms of stock kernels. `undefined` leaves a case to the stock one. */
type Shortcut = (backend: NativeBackend, a: Info, b: Info, attributes: tf.NamedAttrMap) => Info | undefined;

const shortcuts: Record<string, Shortcut> = {
  [tf.Add](backend, a, b) {
    if (!tf.util.arraysEqual(a.shape, b.shape)) return undefined;
    const sum = backend.allocate(a.shape);
    const values = backend.floats(sum);
    backend.addon.add(values.length, backend.floats(a), backend.floats(b), values);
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

function withShortcut(stock: tf.KernelFunc, shortcut: Shortcut): tf.KernelFunc {
  return (call) => {
    const { a, b } = call.inputs;
    const bothFloat = a?.dtype === 'float32' && b?.dtype === 'float32';
    return (bothFloat && shortcut(call.backend as NativeBackend, a, b, call.attrs ?? {})) || stock(call);
  };
}

export function registerNativeKernels(backendName: string): void {
  for (const stock of tf.getKernelsForBackend('cpu')) {
    const shortcut = shortcuts[stock.kernelName] as Shortcut | undefined;
    const kernelFunc = shortcut ? withShortcut(stock.kernelFunc, shortcut) : stock.kernelFunc;
    tf.registerKernel({ ...stock, backendName, kernelFunc });
  }
  registerFusedKernels(backendName, fusedKernels);
}
