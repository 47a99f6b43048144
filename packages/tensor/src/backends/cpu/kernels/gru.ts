import type * as tf from '@tensorflow/tfjs';
import { GruClassifier } from '../../../ops/gru-classifier.js';
import { Gru, gruSizes } from '../../../ops/gru.js';
import { sizeOf } from '../../backend.js';
import { type Argument, kernel } from '../backend.js';

/** The classifier's kernel keeps a gradient for each slice of the batch, which pays only while the network is small. */
const MOST_PARAMETERS = 2 ** 20;

const MOST_ROWS = 2 ** 31 - 1;

const totalSize = (...lists: (readonly tf.TensorInfo[])[]): number =>
  lists.flat().reduce((total, tensor) => total + sizeOf(tensor), 0);

function gruArguments(input: Argument, weights: readonly tf.TensorInfo[], offsets: Int32Array): Argument[] {
  const [sequences, { inputWidth, hidden, layers }] = [offsets.length - 1, gruSizes(weights)];
  return [offsets[sequences], sequences, inputWidth, hidden, layers, offsets, input, weights];
}

export const gruKernels = [
  kernel(Gru, {
    forward(cpu, { input, weights, output }, { offsets }, { keep }) {
      const { layers, hidden } = gruSizes(weights);
      const gates = keep([layers, input.shape[0], 5 * hidden]);
      cpu.call('gruForward', ...gruArguments(input, weights, offsets), output, gates);
    },

    backward(cpu, { input, weights }, { offsets }, { kept, outputGradient, gradients }) {
      const given = gruArguments(input, weights, offsets);
      cpu.call('gruBackward', ...given, kept, outputGradient, gradients.input, gradients.weights);
    },
  }),

  kernel(GruClassifier, {
    accepts: (_, { weights, head }) => totalSize(weights, head) <= MOST_PARAMETERS,

    forward(cpu, { weights, head, output, accuracy }, { values, offsets, labels, kept }, pass) {
      // There is room for any batch's slices, since a replay keeps what its recording did.
      const bySlice = pass.isRecording
        ? pass.keep([cpu.call('gruSlices', MOST_ROWS), totalSize(weights, head)])
        : undefined;
      const network = [...gruArguments(values, weights, offsets), head[1].shape[0], head[3].shape[0], head];
      cpu.setScalar(output, cpu.call('gruClassifier', ...network, labels, accuracy, bySlice) / kept);
      cpu.peek(accuracy)[0] /= kept;
    },

    backward(cpu, _, { labels, kept }, { kept: [bySlice], outputGradient, gradients }) {
      const factor = kept && cpu.peek(outputGradient)[0] / kept;
      const slices = cpu.call('gruSlices', labels.length);
      cpu.call('sumSlices', slices, bySlice.shape[1], bySlice, factor, gradients.weights, gradients.head);
    },
  }),
];
