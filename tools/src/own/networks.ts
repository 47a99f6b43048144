// Networks as a user writes them in TensorFlow.js, with nothing of Millrace's. tools/peers/pytorch_peer.py has the same.
import * as tf from '@tensorflow/tfjs';

export interface Network {
  readonly variables: tf.Variable[];
  /** From ids [batch, 32] below 200, or images [batch, 28, 28, 1]. */
  readonly logits: (x: tf.Tensor, training: boolean) => tf.Tensor;
}

const { layers } = tf;

const ofLayers = (net: tf.LayersModel): Network => ({
  variables: net.weights.map((weight) => weight.read() as tf.Variable),
  logits: (x, training) => net.apply(x, { training }) as tf.Tensor,
});

const through = (x: tf.SymbolicTensor | tf.SymbolicTensor[], ...all: tf.layers.Layer[]): tf.SymbolicTensor =>
  all.reduce((input, layer) => layer.apply(input) as tf.SymbolicTensor, x) as tf.SymbolicTensor;

function recurrent(layer: typeof layers.lstm): Network {
  return ofLayers(
    tf.sequential({
      layers: [
        layers.embedding({ inputDim: 200, outputDim: 64, inputLength: 32 }),
        layer({ units: 128, recurrentInitializer: 'glorotUniform' }),
        layers.dense({ units: 2 }),
      ],
    }),
  );
}

function resnet(): Network {
  const conv = (x: tf.SymbolicTensor, filters: number, strides = 1): tf.SymbolicTensor =>
    through(
      x,
      layers.conv2d({ filters, kernelSize: 3, strides, padding: 'same', useBias: false }),
      layers.batchNormalization({ momentum: 0.9 }),
    );
  function stage(input: tf.SymbolicTensor, filters: number, strides: number): tf.SymbolicTensor {
    const x = through(conv(input, filters, strides), layers.reLU());
    return through([x, conv(through(conv(x, filters), layers.reLU()), filters)], layers.add(), layers.reLU());
  }
  const inputs = tf.input({ shape: [28, 28, 1] });
  const features = stage(stage(inputs, 16, 1), 32, 2);
  const outputs = through(features, layers.globalAveragePooling2d({}), layers.dense({ units: 10 }));
  return ofLayers(tf.model({ inputs, outputs }));
}

function separable(): Network {
  const block = (filters: number): tf.layers.Layer[] => [
    layers.separableConv2d({ filters, kernelSize: 3, padding: 'same', activation: 'relu' }),
    layers.maxPooling2d({ poolSize: 2 }),
  ];
  const first = layers.conv2d({
    filters: 32,
    kernelSize: 3,
    padding: 'same',
    activation: 'relu',
    inputShape: [28, 28, 1],
  });
  const head = [
    layers.flatten(),
    layers.dense({ units: 64 }),
    layers.layerNormalization(),
    layers.dense({ units: 10 }),
  ];
  return ofLayers(tf.sequential({ layers: [first, ...block(64), ...block(64), ...head] }));
}

/** One pre-norm block with four heads in plain operations, and the mean over positions. */
function encoder(): Network {
  // prettier-ignore
  const shapes = [[200, 64], [32, 64], [64, 64], [64, 64], [64, 64], [64, 64], [64, 256], [256, 64], [64, 2]];
  const variables = shapes.map((shape, seed) =>
    tf.variable(tf.randomUniform(shape, -0.125, 0.125, 'float32', seed + 1)),
  );
  const [table, places, query, key, value, out, up, down, head] = variables;
  function norm(x: tf.Tensor): tf.Tensor {
    const { mean, variance } = tf.moments(x, -1, true);
    return x.sub(mean).mul(variance.add(1e-5).rsqrt());
  }
  function logits(ids: tf.Tensor): tf.Tensor {
    let x = tf.gather(table, ids.flatten()).reshape([-1, 32, 64]).add(places).reshape([-1, 64]);
    const asked = norm(x);
    const [q, k, v] = [query, key, value].map((w) =>
      asked.matMul(w).reshape([-1, 32, 4, 16]).transpose([0, 2, 1, 3]),
    );
    const attended = q.matMul(k, false, true).div(4).softmax().matMul(v);
    x = x.add(attended.transpose([0, 2, 1, 3]).reshape([-1, 64]).matMul(out));
    return x.add(norm(x).matMul(up).relu().matMul(down)).reshape([-1, 32, 64]).mean(1).matMul(head);
  }
  return { variables, logits };
}

export const NETWORKS: Record<string, { input: 'ids' | 'images'; make: () => Network }> = {
  'own-lstm': { input: 'ids', make: () => recurrent(layers.lstm) },
  'own-encoder': { input: 'ids', make: encoder },
  'own-resnet': { input: 'images', make: resnet },
  'own-gru': { input: 'ids', make: () => recurrent(layers.gru) },
  'own-separable': { input: 'images', make: separable },
};
