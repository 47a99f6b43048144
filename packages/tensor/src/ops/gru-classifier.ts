// A whole small network as one operation: on the CPU, a step's few milliseconds would go to the gaps between several.
import * as tf from '@tensorflow/tfjs';
import { accuracy, crossEntropy, keptLabels, type Labelled } from './cross-entropy.js';
import { differentiable, hasKernel, requireShape, runKernel } from './fused.js';
import { checkedGruWeights, type GruLayer, packedGru } from './gru.js';
import { linear } from './linear.js';

/** The kernel keeps a gradient for each slice of the batch, which pays only while the network is small. */
const MOST_PARAMETERS = 2 ** 20;

/** N rows of sequences laid end to end, as for `packedGru`. */
interface Sequences {
  /** [N, I] */
  readonly values: Float32Array;
  readonly offsets: Int32Array;
}

declare module './fused.js' {
  interface Attributes {
    /** Gives the loss, the accuracy and, if asked, each slice's gradients [slices, parameters]. */
    GruClassifier: Sequences & Labelled & { withGradients: boolean };
    GruClassifierGradient: { kept: number; shapes: number[][] };
  }
}

export interface GruNetwork {
  readonly layers: readonly GruLayer[];
  /** The hidden layer's weight [F, L * H] and bias, and the output's weight [C, F] and bias. */
  readonly head: readonly tf.Tensor[];
}

const widthOf = ({ layers }: GruNetwork): number => layers[0].inputWeight.shape[1] ?? 0;

/** [N, C]: a GRU, and a hidden layer with ReLU over all its layers' states. */
export function gruLogits({ values, offsets }: Sequences, network: GruNetwork): tf.Tensor2D {
  return tf.tidy(() => {
    const [hiddenWeight, hiddenBias, outputWeight, outputBias] = network.head;
    const input = tf.tensor2d(values, [values.length / widthOf(network), widthOf(network)]);
    const states = packedGru(input, offsets, network.layers);
    const hidden = linear(states, hiddenWeight, { bias: hiddenBias, activation: 'relu' });
    return linear(hidden, outputWeight, { bias: outputBias });
  });
}

function checkedWeights({ values, offsets }: Sequences, network: GruNetwork, rows: number): tf.Tensor[] {
  const { layers, head } = network;
  if (values.length !== rows * widthOf(network)) throw new RangeError('Each row needs one label.');
  const weights = checkedGruWeights([rows, widthOf(network)], offsets, layers);
  const [units, classes] = [head[0].shape[0], head[2].shape[0]];
  const states = (layers.length * layers[0].hiddenBias.size) / 3;
  [[units, states], [units], [classes, units], [classes]].forEach((shape, i) =>
    requireShape("A part of the network's head", head[i], shape),
  );
  return weights.concat(head);
}

/** `crossEntropy` and `accuracy` of `gruLogits`. */
export function gruScores(
  batch: Sequences & { readonly labels: Int32Array },
  network: GruNetwork,
): { loss: tf.Scalar; accuracy: tf.Scalar } {
  const { values, offsets, labels } = batch;
  const weights = checkedWeights(batch, network, labels.length);
  if (!hasKernel('GruClassifier') || weights.reduce((all, { size }) => all + size, 0) > MOST_PARAMETERS) {
    return tf.tidy(() => {
      const logits = gruLogits(batch, network);
      return { loss: crossEntropy(logits, labels), accuracy: accuracy(logits, labels) };
    });
  }
  const { kept } = keptLabels(labels, network.head[3].size);
  const attributes = { values, offsets, labels, kept, withGradients: tf.engine().isTapeOn() };
  let share = NaN;
  const loss = differentiable<tf.Scalar>(
    weights,
    () => {
      const outputs = runKernel('GruClassifier', weights, attributes);
      share = outputs.splice(1, 1)[0].dataSync()[0];
      return outputs;
    },
    (gradient, [, bySlice]) =>
      runKernel('GruClassifierGradient', [gradient, bySlice], {
        kept,
        shapes: weights.map(({ shape }) => shape),
      }),
  );
  return { loss, accuracy: tf.scalar(share) };
}
