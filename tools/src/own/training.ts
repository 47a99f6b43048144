// Such a network on Millrace's trainer, with its loss in TensorFlow.js's own operations too.
import { type Batch, fromPull, randomFor } from '@millrace/core';
import type { Model } from '@millrace/models';
import type { TrainJob } from '@millrace/train';
import * as tf from '@tensorflow/tfjs';
import { type Network, NETWORKS } from './networks.js';

export interface Examples extends Batch {
  readonly values: Int32Array | Float32Array;
  readonly shape: readonly number[];
  readonly labels: Int32Array;
}

export function modelOf(name: string, { variables, logits }: Network): Model<Examples> {
  return {
    name,
    parameters: new Map(variables.map((variable, i) => [`variable${i}`, variable])),
    score({ values, shape, labels }, { training }) {
      const [scores, classes] = [
        logits(tf.tensor(values, [...shape]), training),
        tf.tensor1d(labels, 'int32'),
      ];
      const loss = tf.losses.softmaxCrossEntropy<tf.Tensor, tf.Scalar>(
        tf.oneHot(classes, scores.shape[1] ?? 0),
        scores,
      );
      return { loss, accuracy: scores.argMax(1).equal(classes).mean() };
    },
  };
}

const BATCHES = 8;

/** A job on the same few batches of noise in turn, as the peer has. */
export function jobOnNoise(name: string, samples: number): Pick<TrainJob<Examples>, 'model' | 'data'> {
  const [{ input, make }, random] = [NETWORKS[name], randomFor(name)];
  const made = Array.from({ length: BATCHES }, () => ({
    ...(input === 'ids'
      ? { shape: [samples, 32], values: new Int32Array(samples * 32).map(() => random.below(200)) }
      : {
          shape: [samples, 28, 28, 1],
          values: new Float32Array(samples * 28 * 28).map(() => random.float()),
        }),
    labels: new Int32Array(samples).map(() => random.below(input === 'ids' ? 2 : 10)),
    samples,
  }));
  return {
    model: modelOf(name, make()),
    data: {
      batchesPerEpoch: Number.MAX_SAFE_INTEGER,
      batches: (from) =>
        fromPull(function* () {
          for (let { position } = from; ;)
            yield { ...made[position % BATCHES], next: { epoch: 0, position: ++position } };
        }),
    },
  };
}
