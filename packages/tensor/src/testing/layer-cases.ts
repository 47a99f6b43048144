// Networks of tf.layers, and stock operations whose gradients we replace. Each case gives outputs and gradients.
import * as tf from '@tensorflow/tfjs';

const wave = (shape, seed) =>
  tf.tensor(
    Float32Array.from(
      { length: tf.util.sizeFromShape(shape) },
      (_, i) => Math.sin(i * 12.9898 + seed * 78.233) * 0.9,
    ),
    shape,
  );

const total = (outputs) => tf.addN(outputs.map((output, i) => output.mul(wave(output.shape, 50 + i)).sum()));

/** `apply` builds the network on its inputs. */
export const network = (shapes, apply) => () => {
  const inputs = shapes.map((shape) => tf.input({ batchShape: shape }));
  const model = tf.model({ inputs, outputs: apply(...inputs) });
  const trained = model.trainableWeights.map((weight) => weight.read());
  trained.forEach((weight, i) => weight.assign(wave(weight.shape, i).mul(0.7)));
  const given = shapes.map((shape, i) => tf.variable(wave(shape, 20 + i)));
  let outputs;
  const { grads } = tf.variableGrads(
    () =>
      total(
        (outputs = [model.apply(given, { training: true })].flat().map((output) => tf.keep(output.clone()))),
      ),
    [...trained, ...given],
  );
  const states = model.nonTrainableWeights.map((weight) => weight.read());
  const results = [...outputs, ...states, ...[...trained, ...given].map(({ name }) => grads[name])].map(
    (tensor) => tensor.clone(),
  );
  tf.dispose([given, outputs]);
  model.dispose();
  return results;
};

const chain = (shape, make) =>
  network([shape], (x) => [make()].flat().reduce((input, layer) => layer.apply(input), x));

const operation = (shapes, compute) => () => {
  const inputs = shapes.map(wave);
  return [compute(...inputs), ...tf.grads((...all) => total([compute(...all)]))(inputs)];
};

const { layers } = tf;
const [SEQUENCES, IMAGES] = [
  [3, 5, 4],
  [2, 7, 6, 3],
];

/** The second sequence ends early, and the third has a gap. */
const masked = (layer) => () => {
  const mask = tf.tensor([1, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0, 1, 0, 1, 1], [3, 5], 'bool');
  const own = layer();
  own.apply(tf.zeros(SEQUENCES));
  own.setWeights(own.getWeights().map(({ shape }, i) => wave(shape, i)));
  const results = operation([SEQUENCES], (x) => own.call(x, { mask }))();
  own.dispose();
  return results;
};

// prettier-ignore
const recurrentCases = (name) => ({
  [name]: chain(SEQUENCES, () => layers[name]({ units: 6 })),
  [`${name} of sigmoids, with all steps and no bias`]: chain(SEQUENCES, () =>
    layers[name]({ units: 17, recurrentActivation: 'sigmoid', returnSequences: true, useBias: false })),
  [`${name} with ReLU, backwards, with its states`]: chain(SEQUENCES, () =>
    layers[name]({ units: 4, activation: 'relu', goBackwards: true, returnSequences: true, returnState: true })),
  [`${name} both ways`]: chain(SEQUENCES, () =>
    layers.bidirectional({ layer: layers[name]({ units: 2, returnSequences: true }), mergeMode: 'concat' })),
  [`${name} from given states`]: network([SEQUENCES, [3, 6], ...(name === 'lstm' ? [[3, 6]] : [])], (x, ...initialState) =>
    layers[name]({ units: 6 }).apply(x, { initialState })),
  [`${name} with a mask`]: masked(() => layers[name]({ units: 6, returnSequences: true, goBackwards: name === 'gru' })),
  [`${name} with an activation that is not fused`]: chain(SEQUENCES, () => layers[name]({ units: 3, activation: 'softsign' })),
});

// prettier-ignore
export const LAYER_CASES = {
  ...Object.assign({}, ...['lstm', 'gru', 'simpleRNN'].map(recurrentCases)),
  'stacked cells': chain(SEQUENCES, () => layers.rnn({ cell: [layers.gruCell({ units: 3 }), layers.lstmCell({ units: 2 })] })),
  'dense layers': chain(SEQUENCES, () => ['relu', 'relu6', 'sigmoid', 'tanh', 'elu', 'softmax'].map((activation) => layers.dense({ units: 5, activation }))),
  'layer norm': chain(SEQUENCES, () => layers.layerNormalization()),
  'layer norm over two axes': chain(IMAGES, () => layers.layerNormalization({ axis: [1, 2] })),
  'batch norm': chain(IMAGES, () => [layers.batchNormalization(), layers.leakyReLU()]),
  'batch norm of rows': chain([9, 5], () => layers.batchNormalization()),
  convolutions: chain(IMAGES, () => [
    layers.conv2d({ filters: 5, kernelSize: 3, padding: 'same', activation: 'relu' }),
    layers.separableConv2d({ filters: 4, kernelSize: 2, depthMultiplier: 2 }),
    layers.conv2dTranspose({ filters: 2, kernelSize: 3, strides: 2 }),
    layers.maxPooling2d({ poolSize: 3, strides: 2, padding: 'same' }),
    layers.averagePooling2d({ poolSize: 2 }),
    layers.globalAveragePooling2d({}),
  ]),
  'convolution in one dimension': chain([2, 9, 3], () => [layers.conv1d({ filters: 4, kernelSize: 3, strides: 2 }), layers.globalMaxPooling1d({})]),
  upsampling: chain([1, 3, 3, 2], () => ['nearest', 'bilinear'].map((interpolation) => layers.upSampling2d({ size: [2, 2], interpolation }))),
  'channels first': chain([2, 3, 6, 5], () => layers.conv2d({ filters: 2, kernelSize: 3, dataFormat: 'channelsFirst' })),
  attention: operation([[2, 2, 5, 3], [2, 2, 5, 3]], (q, k) => q.matMul(k, false, true).softmax().matMul(k).matMul(q, true).matMul(q, true, true)),
  'segment sums': operation([[5, 3]], (x) => tf.unsortedSegmentSum(x, [2, 0, -1, 2, 3], 5)),
  'a gather by item': operation([[3, 4, 2]], (x) => tf.gather(x, [[0, 0], [3, 1], [2, 3]], 1, 1)),
  tile: operation([[2, 3, 2]], (x) => x.tile([2, 1, 3])),
  'sums and means': operation([[2, 3, 4]], (x) => x.sum([0, 2]).add(x.square().mean(-1).mean(0)).add(x.sum())),
  'a second derivative': operation([[2, 3]], (x) => tf.grad((y) => y.sin().square().relu().mean())(x)),
};
