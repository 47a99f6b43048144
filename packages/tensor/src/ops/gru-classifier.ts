// A whole small network as one operation: its step is so short that the gaps between several would outweigh it.
import * as tf from '@tensorflow/tfjs';
import { eachStep } from '../replay/each-step.js';
import { accuracy, crossEntropy, keptLabels, type Labelled } from './cross-entropy.js';
import { checkedGruWeights, checkOffsets, type GruLayer, layersOf, packedGru } from './gru.js';
import { linear } from './linear.js';
import { type Operation, requireShape, run } from './operation.js';

/** N rows of sequences laid end to end, as for `packedGru`. */
interface Sequences {
  /** [N, I] */
  readonly values: Float32Array;
  readonly offsets: Int32Array;
}

/** `weights` are those of `Gru`, and `head` that of `GruNetwork`. The output is the loss. */
export const GruClassifier: Operation<
  { weights: tf.Tensor[]; head: tf.Tensor[] },
  Sequences & Labelled,
  object,
  { output: tf.Tensor; accuracy: tf.Tensor }
> = {
  name: 'GruClassifier',
  outputs: () => ({ output: [], accuracy: [] }),
  portable({ weights, head }, batch) {
    const logits = gruLogits(batch, { layers: layersOf(weights), head });
    return { output: crossEntropy(logits, batch.labels), accuracy: accuracy(logits, batch.labels) };
  },
};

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

function checkedWeights(network: GruNetwork): tf.Tensor[] {
  const { layers, head } = network;
  const weights = checkedGruWeights(widthOf(network), layers);
  const [units, classes] = [head[0].shape[0], head[2].shape[0]];
  const states = (layers.length * layers[0].hiddenBias.size) / 3;
  [[units, states], [units], [classes, units], [classes]].forEach((shape, i) =>
    requireShape("A part of the network's head", head[i], shape),
  );
  return weights;
}

/** `crossEntropy` and `accuracy` of `gruLogits`. The batch is read anew in each replay, so its lengths may vary. */
export function gruScores(
  batch: Sequences & { readonly labels: Int32Array },
  network: GruNetwork,
): { loss: tf.Scalar; accuracy: tf.Scalar } {
  const weights = checkedWeights(network);
  const attributes = eachStep({}, () => {
    const { values, offsets, labels } = batch;
    if (values.length !== labels.length * widthOf(network)) throw new RangeError('Each row needs one label.');
    checkOffsets(offsets, labels.length);
    return { values, offsets, labels, kept: keptLabels(labels, network.head[3].size).kept };
  });
  const scores = run(GruClassifier, { weights, head: [...network.head] }, attributes);
  return { loss: scores.output as tf.Scalar, accuracy: scores.accuracy as tf.Scalar };
}
