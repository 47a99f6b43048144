// Gradients in place of those of tfjs's own that cost more than their kernels, or that fail on an ordinary case. On a
// backend that is not ours, tfjs's stay.
import * as tf from '@tensorflow/tfjs';
import { currentBackend } from '../backends/backend.js';
import { gradientsOf } from '../primitives/derivative.js';
import { apply } from '../primitives/expression.js';
import { currentMachine, type Machine } from '../primitives/primitives.js';
import { compile, type Formula, type Program } from '../primitives/program.js';
import { around, mapped } from '../primitives/views.js';
import { type Activation, relu6 } from './activations.js';
import { rowsByItem } from './indexing.js';

type Tensor = tf.Tensor;
/** It gets the tensors that tfjs's gradient saves, and gives `undefined` for a case that it leaves to that one. */
type Gradient = (dy: Tensor, saved: Tensor[], attributes: never) => Record<string, () => Tensor> | undefined;

function computed(program: Program, ...inputs: (Tensor | number)[]): Tensor {
  const machine = currentMachine() as Machine;
  return tf.engine().makeTensorFromTensorInfo(mapped(machine, program, inputs), machine);
}

/** Sums over the axes along which a tensor of `shape` was broadcast. */
function summedTo(shape: number[], gradient: Tensor): Tensor {
  const axes = tf.broadcast_util.getReductionAxes(shape, gradient.shape);
  return (axes.length > 0 ? gradient.sum(axes) : gradient).reshape(shape);
}

/** A matrix whose rows are all from `axis` on. */
const asRows = (x: Tensor, axis: number): Tensor =>
  x.reshape([x.shape.slice(0, axis), x.shape.slice(axis)].map(tf.util.sizeFromShape));

/** tfjs spreads the gradient with `tf.ones`, which is made on the host and uploaded. */
const spread =
  (isMean: boolean): Gradient =>
  (dy, [x], { axis }: tf.SumAttrs) => {
    const axes = tf.util.parseAxisParam(axis, x.shape);
    const kept = dy.reshape(x.shape.map((length, i) => (axes.includes(i) ? 1 : length)));
    const repeats = x.shape.map((length, i) => (axes.includes(i) ? length : 1));
    return { x: () => (isMean ? kept.div(tf.util.sizeFromShape(repeats)) : kept).tile(repeats) };
  };

/** Made of stock operations, so they serve all of our backends and have gradients of their own. */
const PORTABLE: Record<string, Gradient> = {
  [tf.Sum]: spread(false),
  [tf.Mean]: spread(true),

  // tfjs transposes this sum unless it runs along the last axis.
  [tf.Cumsum]: (dy, _, { axis, exclusive, reverse }: tf.CumsumAttrs) => ({
    x: () => dy.cumsum(axis, exclusive, !reverse),
  }),

  // tfjs does not sum over the axes along which a side was broadcast.
  [tf.BatchMatMul]: (dy, [a, b], { transposeA, transposeB }: tf.BatchMatMulAttrs) => ({
    a: () =>
      summedTo(a.shape, transposeA ? b.matMul(dy, transposeB, true) : dy.matMul(b, false, !transposeB)),
    b() {
      // A matrix that serves a whole batch gets its gradient from one product.
      const isTall = b.rank === 2 && !transposeA && a.rank > 2;
      const [x, g] = [a, dy].map((side) => (isTall ? asRows(side, side.rank - 1) : side));
      return summedTo(b.shape, transposeB ? g.matMul(x, true, transposeA) : x.matMul(g, !transposeA));
    },
  }),

  // tfjs takes the items of a batch one by one, and only those of one axis.
  [tf.GatherV2](dy, [x, indices], { axis: given, batchDims }: tf.GatherV2Attrs) {
    if (!(batchDims > 0) || dy.size === 0) return undefined;
    const [axis] = tf.util.parseAxisParam(given, x.shape);
    return {
      x() {
        const rows = rowsByItem(x, indices.dataSync() as Int32Array, axis, batchDims);
        const terms = dy.reshape([rows.length, -1]);
        return tf.unsortedSegmentSum(terms, rows, x.size / (dy.size / rows.length)).reshape(x.shape);
      },
      indices: () => tf.fill(indices.shape, 0),
    };
  },

  // tfjs adds up a slice for each repeat.
  [tf.Tile]: (dy, [x], { reps }: tf.TileAttrs) => ({
    x: () =>
      reps
        .reduce((sum, count, axis) => {
          const rest = tf.util.sizeFromShape(dy.shape.slice(axis + 1)) * x.shape[axis];
          return count === 1
            ? sum
            : sum.reshape([tf.util.sizeFromShape(x.shape.slice(0, axis)), count, rest]).sum(1);
        }, dy)
        .reshape(x.shape),
  }),
};

/** One pass over `dy` and the tensor that tfjs saves, which is the input or the output. */
function inOnePass(formula: Formula): Gradient {
  const program = compile(formula, 3);
  return (dy, [saved], attributes: { alpha?: number } | undefined) => ({
    x: () => computed(program, dy, saved, attributes?.alpha ?? 0),
  });
}

const differentiated = (activation: Activation): Gradient =>
  inOnePass((dy, x) => gradientsOf([activation(x)], [dy], [x])[0] ?? 0);

const SOFTMAX = compile((weighted, y, total) => weighted.sub(y.mul(total)));
const INVERSE_DEVIATION = compile((variance, epsilon) =>
  apply('div', 1, apply('sqrt', variance.add(epsilon))),
);
const CENTRED = compile((dy, x, mean) => dy.mul(x.sub(mean)));
const FOR_VARIANCE = compile((centred, scale, inverse) =>
  centred.mul(scale).mul(inverse).mul(inverse).mul(inverse).mul(-0.5),
);

/** The two kernels that tfjs's own gradient runs, which take a dilation on our backends. */
const convolutionGradient =
  (forInput: string, forFilter: string): Gradient =>
  (dy, [x, filter], attributes: tf.Conv2DAttrs) => {
    const run = (name: string, inputs: tf.NamedTensorMap, shape: object): Tensor =>
      tf.engine().runKernel(name, inputs, { ...attributes, ...shape });
    return {
      x: () => run(forInput, { dy, filter }, { inputShape: x.shape }),
      filter: () => run(forFilter, { x, dy }, { filterShape: filter.shape }),
    };
  };

/** These need primitives, and have no gradients of their own. */
const ON_PRIMITIVES: Record<string, Gradient> = {
  [tf.Relu]: inOnePass((dy, x) => dy.mul(x.greater(0).select(1, x.equal(x).select(0, x)))),
  [tf.Relu6]: differentiated(relu6),
  [tf.LeakyRelu]: inOnePass((dy, x, alpha) => x.greater(0).select(dy, dy.mul(alpha))),
  [tf.Sigmoid]: inOnePass((dy, y) => dy.mul(y.mul(apply('sub', 1, y)))),
  [tf.Tanh]: inOnePass((dy, y) => dy.mul(apply('sub', 1, y.mul(y)))),
  [tf.Square]: inOnePass((dy, x) => dy.mul(x.mul(2))),

  [tf.Softmax]: (dy, [y], { dim }: tf.SoftmaxAttrs) => ({
    logits() {
      const weighted = dy.mul(y);
      return computed(SOFTMAX, weighted, y, weighted.sum(dim, true));
    },
  }),

  // Two passes over the batch give all four parameters' gradients, where they have one shape, as in a layer.
  [tf.FusedBatchNorm](dy, [x, mean, variance, scale], { varianceEpsilon }: tf.FusedBatchNormAttrs) {
    const inverse = computed(INVERSE_DEVIATION, variance, varianceEpsilon ?? 1e-3);
    const factor = inverse.mul(scale);
    const shape = tf.backend_util.assertAndGetBroadcastShape(factor.shape, mean.shape);
    const [plain, centred] = [dy, computed(CENTRED, dy, x, mean)].map((terms) => summedTo(shape, terms));
    return {
      x: () => dy.mul(factor),
      mean: () => summedTo(mean.shape, plain.mul(factor).neg()),
      variance: () => summedTo(variance.shape, computed(FOR_VARIANCE, centred, scale, inverse)),
      scale: () => summedTo(scale.shape, centred.mul(inverse)),
      offset: () => summedTo(mean.shape, plain),
    };
  },

  // tfjs masks the negative ids with `tf.ones` of the input's size.
  [tf.UnsortedSegmentSum](dy, [ids]) {
    if (dy.size === 0 || ids.size === 0) return undefined;
    return {
      x() {
        const machine = currentMachine() as Machine;
        const rows = machine.allocate(dy.shape.toSpliced(0, 1, ...ids.shape));
        machine.primitives.gather(around(dy.shape, 0), ids, dy, rows);
        return tf.engine().makeTensorFromTensorInfo(rows, machine);
      },
    };
  },

  [tf.Conv2D]: convolutionGradient(tf.Conv2DBackpropInput, tf.Conv2DBackpropFilter),
  [tf.DepthwiseConv2dNative]: convolutionGradient(
    tf.DepthwiseConv2dNativeBackpropInput,
    tf.DepthwiseConv2dNativeBackpropFilter,
  ),
};

function replace(
  gradients: Record<string, Gradient>,
  applies: (attributes: tf.NamedAttrMap | undefined) => boolean,
): void {
  for (const [kernelName, own] of Object.entries(gradients)) {
    const stock = tf.getGradient(kernelName);
    tf.registerGradient({
      ...stock,
      gradFunc: (dy, saved, attributes) =>
        (applies(attributes) && own(dy as Tensor, saved, attributes as never)) ||
        stock.gradFunc(dy, saved, attributes),
    });
  }
}

export function replaceGradients(): void {
  replace(PORTABLE, () => currentBackend().kernels !== undefined);
  replace(
    ON_PRIMITIVES,
    (attributes) =>
      currentMachine() !== undefined && !tf.engine().isTapeOn() && attributes?.dataFormat !== 'NCHW',
  );
}
