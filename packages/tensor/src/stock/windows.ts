// Convolution and pooling of images with their channels last. One dimension is a height of 1.
import * as tf from '@tensorflow/tfjs';
import type { Machine, Slide, Window } from '../primitives/primitives.js';
import { COPY, DIVIDE } from '../primitives/program.js';
import { broadcast, copied, evaluate, evaluated, viewOf } from '../primitives/views.js';
import { withEpilogue } from './epilogue.js';
import { transposed } from './layout.js';
import { reduced } from './reductions.js';
import {
  type Info,
  isEmpty,
  isFloat,
  shared,
  type StockKernel,
  type StockKernels,
  using,
} from './stock-kernel.js';

type Geometry = tf.backend_util.Conv2DInfo;
type Shape4 = [number, number, number, number];
type Sliding = Partial<
  tf.Conv2DAttrs & tf.Conv2DBackpropInputAttrs & tf.Conv2DBackpropFilterAttrs & tf.MaxPoolAttrs
>;

// prettier-ignore
const windowOf = (g: Geometry, channels: number): Window => [
  g.batchSize, g.inHeight, g.inWidth, channels, g.outHeight, g.outWidth, g.outChannels, g.filterHeight, g.filterWidth,
  g.strideHeight, g.strideWidth, g.dilationHeight, g.dilationWidth, g.padInfo.top, g.padInfo.left,
];

function slid(machine: Machine, name: Slide, g: Geometry, a: Info, b: Info, shape: number[]): Info {
  const output = machine.allocate(shape);
  machine.primitives.slide(
    name,
    windowOf(g, name.startsWith('conv2d') ? g.inChannels : g.outChannels),
    a,
    b,
    output,
  );
  return output;
}

/** `undefined` where the shapes are not those of such a layer, or are empty. */
function checked(g: Geometry, { dy, ...others }: Record<string, Info | undefined>): Geometry | undefined {
  const suits = [dy, ...Object.values(others)].every(
    (tensor) => !tensor || (isFloat(tensor) && !isEmpty(tensor)),
  );
  const isSound = [...g.inShape, ...g.outShape, ...g.filterShape].every((length) => length > 0);
  return suits && isSound && (!dy || tf.util.arraysEqual(dy.shape, g.outShape)) ? g : undefined;
}

function convolutionOf(
  inputs: Record<string, Info | undefined>,
  given: Sliding,
  isDepthwise: boolean,
): Geometry | undefined {
  const [input, filter] = [
    inputs.x?.shape ?? given.inputShape,
    inputs.filter?.shape ?? given.filterShape,
  ] as Shape4[];
  if (given.dataFormat === 'NCHW' || input[3] !== filter[2]) return undefined;
  const { strides = 1, dilations, pad = 'valid', dimRoundingMode } = given;
  return checked(
    tf.backend_util.computeConv2DInfo(
      input,
      filter,
      strides,
      dilations ?? 1,
      pad,
      dimRoundingMode,
      isDepthwise,
    ),
    inputs,
  );
}

/** A depthwise layer with several filters for a channel sees each channel that many times. */
function withRepeatedChannels(machine: Machine, g: Geometry, x: Info, work: (x: Info) => Info): Info {
  const shape = [...x.shape, g.outChannels / g.inChannels];
  if (g.outChannels === g.inChannels) return work(x);
  return using(machine, copied(machine, shape, broadcast(x, shape, [...x.shape, 1])), work);
}

const convolution =
  (
    isDepthwise: boolean,
    compute: (machine: Machine, inputs: Record<string, Info>, g: Geometry) => Info,
  ): StockKernel =>
  (machine, inputs, attributes: Sliding) => {
    const geometry = convolutionOf(inputs, attributes, isDepthwise);
    return geometry && compute(machine, inputs, geometry);
  };

const conv2d = convolution(false, (machine, { x, filter }, g) =>
  slid(machine, 'conv2d', g, x, filter, g.outShape),
);

const depthwise = convolution(true, (machine, { x, filter }, g) =>
  withRepeatedChannels(machine, g, x, (input) => slid(machine, 'depthwise', g, input, filter, g.outShape)),
);

const [TO_LAST, TO_FIRST] = [
  [0, 2, 3, 1],
  [0, 3, 1, 2],
];

/** Lets a convolution take images with their channels first, by moving the channels there and back. */
const inEitherFormat =
  (kernel: StockKernel): StockKernel =>
  (machine, inputs, given: Sliding) => {
    if (given.dataFormat !== 'NCHW') return kernel(machine, inputs, given as never);
    const moved = (list: unknown): unknown =>
      Array.isArray(list) ? TO_LAST.map((axis): unknown => list[axis]) : list;
    const attributes = {
      ...given,
      dataFormat: 'NHWC',
      pad: moved(given.pad),
      inputShape: moved(given.inputShape),
    };
    const images = Object.fromEntries(
      ['x', 'dy']
        .filter((name) => name in inputs)
        .map((name) => [name, transposed(machine, inputs[name], TO_LAST)]),
    );
    try {
      const result = kernel(machine, { ...inputs, ...images }, attributes as never) as Info | undefined;
      if (!result || given.filterShape) return result;
      return using(machine, result, (own) => transposed(machine, own, TO_FIRST));
    } finally {
      for (const { dataId } of Object.values(images)) machine.disposeData(dataId);
    }
  };

const pooling =
  (compute: (machine: Machine, inputs: Record<string, Info>, g: Geometry) => Info): StockKernel =>
  (machine, inputs, { filterSize, strides, pad, dimRoundingMode }: tf.MaxPoolAttrs) => {
    const shape = (inputs.x ?? inputs.input).shape as Shape4;
    const geometry = checked(
      tf.backend_util.computePool2DInfo(shape, filterSize, strides, 1, pad, dimRoundingMode),
      inputs,
    );
    return geometry && compute(machine, inputs, geometry);
  };

/** tfjs takes this for one whatever the stride and the padding. */
const isIdentity = (g: Geometry): boolean =>
  g.filterHeight * g.filterWidth === 1 && tf.util.arraysEqual(g.inShape, g.outShape);

/** An average is a depthwise convolution with this weight. */
const evenWeight = (machine: Machine, g: Geometry, value: number): Info =>
  evaluated(machine, COPY, [g.filterHeight, g.filterWidth, g.inChannels], [value]);

/** [rows, columns, 1]: how many of each window's places are not padding. */
function coverOf(machine: Machine, g: Geometry): Info {
  const inside = (first: number, size: number, length: number): number =>
    Math.max(0, Math.min(length, first + size) - Math.max(0, first));
  const counts = Float32Array.from({ length: g.outHeight * g.outWidth }, (_, i) => {
    const [y, x] = [Math.floor(i / g.outWidth) * g.strideHeight, (i % g.outWidth) * g.strideWidth];
    return (
      inside(y - g.padInfo.top, g.filterHeight, g.inHeight) *
      inside(x - g.padInfo.left, g.filterWidth, g.inWidth)
    );
  });
  const shape = [g.outHeight, g.outWidth, 1];
  return { dataId: machine.write(counts, shape, 'float32'), shape, dtype: 'float32' };
}

export const windowKernels: StockKernels = {
  [tf.Conv2D]: inEitherFormat(conv2d),
  [tf.FusedConv2D]: withEpilogue(conv2d),
  [tf.Conv2DBackpropInput]: inEitherFormat(
    convolution(false, (machine, { dy, filter }, g) =>
      slid(machine, 'conv2dInputGradient', g, dy, filter, g.inShape),
    ),
  ),
  [tf.Conv2DBackpropFilter]: inEitherFormat(
    convolution(false, (machine, { dy, x }, g) =>
      slid(machine, 'conv2dWeightGradient', g, dy, x, g.filterShape),
    ),
  ),

  [tf.DepthwiseConv2dNative]: depthwise,
  [tf.FusedDepthwiseConv2D]: withEpilogue(depthwise),
  [tf.DepthwiseConv2dNativeBackpropInput]: convolution(true, (machine, { dy, filter }, g) =>
    using(
      machine,
      slid(machine, 'depthwiseInputGradient', g, dy, filter, [...g.inShape, g.filterShape[3]]),
      (each) => using(machine, reduced(machine, 'sum', each, [4]), (sum) => shared(machine, sum, g.inShape)),
    ),
  ),
  [tf.DepthwiseConv2dNativeBackpropFilter]: convolution(true, (machine, { dy, x }, g) =>
    withRepeatedChannels(machine, g, x, (input) =>
      slid(machine, 'depthwiseWeightGradient', g, dy, input, g.filterShape),
    ),
  ),

  [tf.MaxPool]: pooling((machine, { x }, g) =>
    isIdentity(g) ? shared(machine, x, x.shape) : slid(machine, 'maxPool', g, x, x, g.outShape),
  ),
  [tf.MaxPoolGrad]: pooling((machine, { dy, input }, g) =>
    slid(machine, 'maxPoolGradient', g, dy, input, g.inShape),
  ),

  [tf.AvgPool]: pooling((machine, { x }, g) => {
    if (isIdentity(g)) return shared(machine, x, x.shape);
    const sums = using(machine, evenWeight(machine, g, 1), (ones) =>
      slid(machine, 'depthwise', g, x, ones, g.outShape),
    );
    using(machine, coverOf(machine, g), (cover) =>
      evaluate(machine, DIVIDE, sums.shape, [viewOf(sums), broadcast(cover, sums.shape)], [viewOf(sums)]),
    );
    return sums;
  }),
  // tfjs counts the padding here, and not in the average itself.
  [tf.AvgPoolGrad]: pooling((machine, { dy }, g) =>
    using(machine, evenWeight(machine, g, 1 / (g.filterHeight * g.filterWidth)), (weight) =>
      slid(machine, 'depthwiseInputGradient', g, dy, weight, g.inShape),
    ),
  ),
};
