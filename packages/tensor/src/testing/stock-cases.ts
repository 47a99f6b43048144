// For each stock kernel, a way to draw a call that reaches it: an operation and its arguments, in which drawn values
// stand for tensors. Some of the calls are errors.
import * as tf from '@tensorflow/tfjs';
import { ANY, FLOATS, sizeOf, times } from './stock-draws.js';

const kernel = (name) => (inputs, attributes) => tf.engine().runKernel(name, inputs, attributes);
const each = (operations, make) =>
  Object.fromEntries(
    operations.split(' ').map((name) => [name, make(tf[name[0].toLowerCase() + name.slice(1)])]),
  );

const unary =
  (operation, kinds = ANY) =>
  (d) => [operation, d.values(d.shape(), ...kinds)];

const binary =
  (operation, left = ANY, right = left) =>
  (d) => {
    const shape = d.shape();
    const other = d.rarely() ? d.shape(0, 2).map((length) => length % 5) : d.within(shape);
    const [a, b] = d.shuffled([shape, other]);
    const first = d.values(d.isLarge ? a : d.within(a), ...left);
    // tfjs casts int32 to float32 without rounding, so a huge one meets no float.
    const unfit = first.kind === 'huge' ? FLOATS : first.dtype === 'float32' ? ['huge'] : [];
    return [operation, first, d.values(b, ...right.filter((kind) => !unfit.includes(kind)))];
  };

/** tfjs multiplies int32 as doubles, which lose the low bits of a product past 2^53. */
const NOT_HUGE = ANY.filter((kind) => kind !== 'huge');
const SUMMED = ['plain', 'spoilt', 'small', 'huge', 'bool'];
const TRUTHS = ['bool', 'mostlyTrue', 'mostlyFalse'];

const onShape =
  (make, leastRank = 0, kinds = ANY) =>
  (d) => {
    const shape = d.shape(leastRank);
    const [operation, ...rest] = make(d, shape);
    return [operation, d.values(shape, ...kinds), ...rest];
  };

const reduction = (operation, kinds) =>
  onShape(
    (d, shape) => [operation, d.rarely() ? 5 : d.among(undefined, d.axes(shape), d.axes(shape)), d.flag()],
    0,
    kinds,
  );

function pieces(d, shapeOf) {
  const kind = d.among(...ANY);
  return times(d.between(2, 4), () => d.values(shapeOf(), d.rarely() ? 'small' : kind));
}

function product(d) {
  const outer = times(d.between(0, d.isLarge ? 1 : 3), d.length);
  const [m, n, k] = times(3, () =>
    d.isLarge
      ? Math.ceil(Math.sqrt(d.size) * (0.35 + d.unit() / 4))
      : d.among(d.length(), d.length(), 17, 33),
  );
  const [transposeA, transposeB] = [d.flag(), d.flag()];
  const depth = d.rarely() ? k + 1 : k;
  // tfjs's JavaScript repeats a side along the outermost axes only.
  const [left, right] = d.shuffled([outer, outer.slice(d.between(0, outer.length))]);
  const a = d.values([...left, ...(transposeA ? [k, m] : [m, k])], 'plain', 'plain', 'spoilt');
  const b = d.values([...right, ...(transposeB ? [n, depth] : [depth, n])], 'plain');
  return { a, b, transposeA, transposeB, n };
}

function epilogue(d, channels) {
  const activation = d.among('linear', 'relu', 'relu6', 'elu', 'sigmoid', 'leakyrelu', 'prelu');
  return {
    activation,
    bias: d.among(undefined, d.values(d.among([], [channels], [1, channels]), 'plain')),
    preluActivationWeights: activation === 'prelu' ? d.values(d.among([], [channels]), 'plain') : undefined,
    leakyreluAlpha: 0.3,
  };
}

function sliding(d, { isDepthwise = false, dilates = true, rounds = true } = {}) {
  const pair = (least, most) => times(2, () => d.between(least, most));
  const size = pair(1, d.isLarge ? 3 : 4);
  const dilations = dilates && d.unit() < 0.3 ? pair(1, 3) : [1, 1];
  const strides = sizeOf(dilations) > 1 ? [1, 1] : pair(1, d.isLarge ? 2 : 3);
  const sides = size.map(
    (length, i) => (length - 1) * dilations[i] + (d.isLarge ? d.between(14, 22) : d.between(0, 6)),
  );
  const channels = d.isLarge ? d.among(8, 19) : d.among(1, 2, 3, 17);
  const shape = [
    d.isLarge ? Math.ceil(d.size / 7000) : d.length(),
    ...sides.map((length) => Math.max(1, length)),
    channels,
  ];
  const filter = [...size, channels, isDepthwise ? d.among(1, 1, 2, 3) : d.among(1, 2, 5, 16, 19)];
  const pad = d.among('same', 'same', 'valid', d.between(0, 2), [[0, 0], pair(0, 2), pair(0, 2), [0, 0]]);
  const dimRoundingMode =
    rounds && typeof pad === 'number' ? d.among(undefined, 'floor', 'round', 'ceil') : undefined;
  const geometry = tf.backend_util.computeConv2DInfo(
    shape,
    filter,
    strides,
    dilations,
    pad,
    dimRoundingMode,
    isDepthwise,
  );
  const outShape = geometry.outShape.map((length) => Math.max(0, length));
  return {
    shape,
    filter,
    size,
    outShape,
    attributes: { strides, dilations, pad, dimRoundingMode, dataFormat: 'NHWC' },
  };
}

/** Now and then with the channels first: the attributes, and a way to put a shape in their order. */
function formatted(d, attributes, mayBeFirst) {
  if (!mayBeFirst || d.unit() > 0.3) return [attributes, (shape) => shape];
  const ordered = (list) => (Array.isArray(list) ? [0, 3, 1, 2].map((axis) => list[axis]) : list);
  return [{ ...attributes, dataFormat: 'NCHW', pad: ordered(attributes.pad) }, ordered];
}

const convolution = (operation, isDepthwise, isFused) => (d) => {
  const { shape, filter, outShape, ...drawn } = sliding(d, { isDepthwise });
  const [attributes, ordered] = formatted(d, drawn.attributes, !isDepthwise && !isFused);
  const x = d.values(ordered(shape), 'plain', 'spoilt');
  const weight = d.values(filter, 'plain');
  if (isFused) return [operation, { x, filter: weight, ...attributes, ...epilogue(d, outShape[3]) }];
  const { strides, pad, dataFormat, dilations, dimRoundingMode } = attributes;
  return [operation, x, weight, strides, pad, dataFormat, dilations, dimRoundingMode];
};

/** tfjs's gradients know no dilation. */
const convolutionGradient = (name, isDepthwise, isOfInput) => (d) => {
  const { shape, filter, outShape, ...drawn } = sliding(d, { isDepthwise, dilates: false });
  const [attributes, ordered] = formatted(d, drawn.attributes, !isDepthwise);
  const dy = d.values(ordered(outShape), 'plain');
  return isOfInput
    ? [kernel(name), { dy, filter: d.values(filter, 'plain') }, { ...attributes, inputShape: ordered(shape) }]
    : [kernel(name), { dy, x: d.values(ordered(shape), 'plain') }, { ...attributes, filterShape: filter }];
};

const pooling =
  (operation, kinds, { isGradient, rounds } = {}) =>
  (d) => {
    const { shape, size, outShape, attributes } = sliding(d, { dilates: false, rounds });
    const [x, { strides, pad, dimRoundingMode }] = [d.values(shape, ...kinds), attributes];
    if (!isGradient) return [operation, x, size, strides, pad, dimRoundingMode];
    const dy = d.values(outShape.with(3, shape[3]), 'plain');
    return [operation, { dy, input: x }, { filterSize: size, strides, pad, dimRoundingMode }];
  };

/** Lists of coordinates along the first axes of `shape`, and the shape of what they name. */
function coordinates(d, shape) {
  const rank = d.between(1, shape.length);
  const outer = d.isLarge
    ? [Math.ceil(d.size / sizeOf(shape.slice(rank)))]
    : times(d.between(1, 2), d.length);
  const beyond = Number(d.rarely());
  const values = Int32Array.from(
    times(sizeOf(outer) * rank, (i) => d.between(0, shape[i % rank] - 1 + beyond)),
  );
  return [{ shape: [...outer, rank], dtype: 'int32', values }, [...outer, ...shape.slice(rank)]];
}

function enlarging(d) {
  const shape = d.isLarge
    ? [Math.ceil(d.size / 17_000), 20, 23, 19]
    : [d.length(), d.between(1, 5), d.between(1, 5), d.among(1, 3, 17)];
  const size = shape.slice(1, 3).map((length) => length * d.between(1, 3) + Number(d.rarely()));
  // tfjs's gradient never ends if it aligns the corners of a single row or column.
  const alignCorners = d.rarely() && shape[1] > 1 && shape[2] > 1;
  return { images: d.values(shape, ...FLOATS, 'small'), size, alignCorners };
}

/** These must give the same values, bit for bit but for the sign of zero. */
export const EXACT_CASES = {
  ...each('Add Sub Maximum Minimum Equal NotEqual Less Greater LessEqual GreaterEqual', binary),
  Multiply: binary(tf.mul, ANY, NOT_HUGE),
  ...each('LogicalAnd LogicalOr', (operation) => binary(operation, ['bool'])),
  LogicalNot: unary(tf.logicalNot, ['bool']),
  IsNan: unary(tf.isNaN),
  ...each('IsInf IsFinite Abs Floor Ceil Round Neg Sign Relu Relu6 ZerosLike OnesLike', unary),
  Square: unary(tf.square, NOT_HUGE),
  Identity: unary(tf.clone),
  Step: onShape((d) => [tf.step, d.among(0, 0.25, -2)]),
  ClipByValue: onShape((d) => [
    tf.clipByValue,
    d.among(-1, -0.5, -Infinity),
    d.among(0, 2.5, 2 ** 24 + 1, Infinity),
  ]),
  Cast: onShape((d) => [tf.cast, d.among('float32', 'int32', 'bool')]),
  Fill: (d) => [
    tf.fill,
    d.shape(),
    d.among(0, 1, -2.5, 2 ** 24 + 1, NaN, Infinity),
    d.among(undefined, 'float32', 'int32'),
  ],
  Select(d) {
    const shape = d.shape();
    return [
      tf.where,
      d.values(d.within(shape), 'bool'),
      d.values(shape, ...ANY),
      d.values(d.within(shape), ...ANY),
    ];
  },
  AddN: (d) => [
    tf.addN,
    pieces(
      d,
      (
        (shape) => () =>
          shape
      )(d.shape()),
    ),
  ],
  OneHot: (d) => [
    tf.oneHot,
    d.ids(d.shape(0, 4), -1, 5),
    d.between(1, 6),
    d.among(1, 0.9, 3),
    d.among(0, 0.1, -1),
    d.among('int32', 'float32'),
  ],

  Reshape: onShape((d, shape) => [
    tf.reshape,
    d.rarely() ? [7, 11] : d.among([-1], d.shuffled(shape), [...shape.slice(1), -1]),
  ]),
  ExpandDims: onShape((d, { length }) => [tf.expandDims, d.between(-length - 2, length + 1)]),
  Transpose: onShape((d, shape) => [tf.transpose, d.shuffled([...shape.keys()])]),
  Reverse: onShape((d, shape) => [tf.reverse, d.axes(shape)]),
  Tile: onShape((d, shape) => [
    tf.tile,
    shape.map(() => (d.rarely() ? 0 : d.among(1, 1, d.isLarge ? 1 : 3, 2))),
  ]),
  PadV2: onShape((d, shape) => [
    tf.pad,
    shape.map(() => times(2, () => d.among(0, 0, d.isLarge ? 0 : 2, 1))),
    d.among(0, 1),
  ]),
  Slice: onShape((d, shape) => {
    const begin = shape.map((length) => d.between(0, length >> 1));
    return [
      tf.slice,
      begin,
      shape.map((length, i) => (d.rarely() ? length + 1 : d.among(-1, d.between(1, length - begin[i])))),
    ];
  }),
  StridedSlice: onShape((d, shape) => {
    const given = shape.slice(0, d.between(1, shape.length));
    const isPlain = d.unit() < 0.3;
    const steps = given.map(() => (isPlain ? 1 : d.among(1, 2, 3, -1, -2)));
    const ends = given.map((length, i) =>
      [d.between(-1, length >> 1), d.between(length >> 1, length + 1)][steps[i] > 0 ? 'slice' : 'reverse'](),
    );
    const mask = () => d.between(0, 2 ** given.length - 1);
    const oneAxis = () => d.among(0, 0, 1 << d.between(0, given.length - 1));
    // tfjs gives the steps to the wrong axes once it has dropped one.
    const shrink = steps.every((step) => step === 1) ? oneAxis() : 0;
    return [
      tf.stridedSlice,
      ends.map(([a]) => a),
      ends.map(([, b]) => b),
      steps,
      mask(),
      mask(),
      oneAxis(),
      oneAxis(),
      shrink,
    ];
  }, 1),
  SplitV: onShape((d, shape) => {
    const axis = d.axis(shape);
    const [length, first] = [shape.at(axis), d.between(0, shape.at(axis))];
    return [
      tf.split,
      d.among(1, 2, [first, length - first], [-1, first], [first, 0, -1], [first, first]),
      axis,
    ];
  }, 1),
  Unpack: onShape(
    (d, shape) => [tf.unstack, shape.indexOf(Math.min(...shape)) - d.among(0, shape.length)],
    2,
  ),
  Concat(d) {
    const shape = d.shape(1);
    const axis = d.axis(shape);
    return [
      tf.concat,
      pieces(d, () => (d.rarely() ? d.shape() : shape.with(axis, d.among(shape.at(axis), d.between(0, 2))))),
      axis,
    ];
  },
  Pack(d) {
    const shape = d.shape(0, 4);
    return [
      tf.stack,
      pieces(d, () => (d.rarely() ? d.shape() : shape)),
      d.between(-shape.length - 1, shape.length),
    ];
  },
  GatherV2: onShape((d, shape) => {
    const axis = d.between(0, shape.length - 1);
    const batch = shape.slice(0, d.among(0, d.between(0, axis)));
    const own = d.isLarge ? [shape[axis]] : times(d.between(0, 2), d.length);
    return [tf.gather, d.ids([...batch, ...own], 0, shape[axis] - Number(!d.rarely())), axis, batch.length];
  }, 1),
  GatherNd: onShape((d, shape) => [tf.gatherND, coordinates(d, shape)[0]], 1),
  ResizeNearestNeighbor(d) {
    const { images, size, alignCorners } = enlarging(d);
    return [tf.image.resizeNearestNeighbor, images, size, alignCorners, d.flag()];
  },

  ...each('Max Min', (operation) => reduction(operation, [...ANY, 'spoilt'])),
  ...each('Any All', (operation) => reduction(operation, TRUTHS)),
  ...each('ArgMax ArgMin', (operation) =>
    onShape((d, shape) => [operation, d.axis(shape)], 0, [...ANY, 'spoilt']),
  ),
  MaxPool: pooling(tf.maxPool, [...FLOATS, 'small']),
};

/** Each value must be close, relative to itself. */
export const ROUNDED_CASES = {
  RealDiv: binary(tf.div, FLOATS, ANY),
  SquaredDifference: binary(tf.squaredDifference, NOT_HUGE),
  Pow: binary(tf.pow, NOT_HUGE),
  Prelu: binary(tf.prelu, NOT_HUGE),
  ...each('Sqrt Exp Log Tanh Sigmoid Sin Cos Reciprocal Rsqrt Expm1 Log1p Softplus', unary),
  // tfjs takes 1 from an exponential, which leaves few good digits of a tiny value.
  ...each('Elu Selu', (operation) =>
    unary(
      operation,
      ANY.filter((kind) => kind !== 'wide'),
    ),
  ),
  LeakyRelu: onShape((d) => [tf.leakyRelu, d.among(0.2, 0, 3)]),
  EluGrad: (d) =>
    ((shape) => [kernel('EluGrad'), { dy: d.values(shape, ...FLOATS), y: d.values(shape, ...FLOATS) }])(
      d.shape(),
    ),
};

/** Terms cancel in these, so each value must be close relative to the largest. */
export const SUMMED_CASES = {
  Erf: unary(tf.erf),
  Sum: reduction(tf.sum, SUMMED),
  Mean: reduction(
    tf.mean,
    SUMMED.filter((kind) => kind !== 'huge'),
  ),
  Cumsum: onShape((d, shape) => [tf.cumsum, d.axis(shape), d.flag(), d.flag()], 0, SUMMED),
  Softmax: onShape((d, shape) => [tf.softmax, d.rarely() ? 0 : d.among(-1, shape.length - 1)], 0, [
    ...FLOATS,
    'spoilt',
  ]),
  UnsortedSegmentSum(d) {
    const shape = d.shape(1, 4);
    return [
      tf.unsortedSegmentSum,
      d.values(shape, 'plain', 'plain', 'small'),
      d.ids([shape[0]], -1, 4),
      d.between(1, 5),
    ];
  },
  ScatterNd(d) {
    const shape = d.shape(1, 4);
    const [indices, named] = coordinates(d, shape);
    return [tf.scatterND, indices, d.values(named, 'plain', 'spoilt', 'small'), shape];
  },
  // tfjs gives the right values only for the first image.
  ResizeNearestNeighborGrad(d) {
    const { images: all, size, alignCorners } = enlarging(d);
    const images = d.values(all.shape.with(0, 1).with(3, all.shape[0] * all.shape[3]), 'plain');
    const dy = d.values(images.shape.toSpliced(1, 2, ...size), 'plain', 'spoilt');
    return [kernel(tf.ResizeNearestNeighborGrad), { images, dy }, { alignCorners }];
  },
  ResizeBilinear(d) {
    const { images, size } = enlarging(d);
    const [alignCorners, halfPixelCenters] = d.among([false, false], [true, false], [false, true]);
    const own = size.map((length) => d.among(length, d.between(1, length)));
    return [
      tf.image.resizeBilinear,
      d.values(images.shape, 'plain', 'gaps', 'small'),
      own,
      alignCorners,
      halfPixelCenters,
    ];
  },
  // tfjs gives the right shape only for a square.
  ResizeBilinearGrad(d) {
    const { images, size } = enlarging(d);
    const square = d.values(images.shape.with(2, images.shape[1]), 'plain');
    const dy = d.values(images.shape.toSpliced(1, 2, ...size), 'plain', 'gaps');
    return [kernel(tf.ResizeBilinearGrad), { images: square, dy }, { alignCorners: d.flag() }];
  },
  FusedBatchNorm(d) {
    const shape = d.shape(1);
    const part = (kind) => d.values(d.among([], shape.slice(-1), shape.slice(-2)), kind);
    const optional = () => d.among(undefined, part('plain'));
    return [
      tf.batchNorm,
      d.values(shape, 'plain', 'spoilt'),
      part('plain'),
      part('positive'),
      optional(),
      optional(),
      d.among(undefined, 0.1),
    ];
  },
  BatchMatMul: (d) =>
    (({ a, b, transposeA, transposeB }) => [tf.matMul, a, b, transposeA, transposeB])(product(d)),
  _FusedMatMul: (d) =>
    (({ n, ...operands }) => [tf.fused.matMul, { ...operands, ...epilogue(d, n) }])(product(d)),

  Conv2D: convolution(tf.conv2d, false, false),
  FusedConv2D: convolution(tf.fused.conv2d, false, true),
  DepthwiseConv2dNative: convolution(tf.depthwiseConv2d, true, false),
  FusedDepthwiseConv2D: convolution(tf.fused.depthwiseConv2d, true, true),
  Conv2DBackpropInput: convolutionGradient(tf.Conv2DBackpropInput, false, true),
  Conv2DBackpropFilter: convolutionGradient(tf.Conv2DBackpropFilter, false, false),
  DepthwiseConv2dNativeBackpropInput: convolutionGradient(tf.DepthwiseConv2dNativeBackpropInput, true, true),
  DepthwiseConv2dNativeBackpropFilter: convolutionGradient(
    tf.DepthwiseConv2dNativeBackpropFilter,
    true,
    false,
  ),
  AvgPool: pooling(tf.avgPool, ['plain', 'spoilt']),
  AvgPoolGrad: pooling(kernel(tf.AvgPoolGrad), ['plain'], { isGradient: true, rounds: false }),
  MaxPoolGrad: pooling(kernel(tf.MaxPoolGrad), ['plain', 'halves', 'spoilt'], { isGradient: true }),
};
