// Any network that gives logits, as a model that the trainer can fit.
import type { Batch, LabelledBatch } from '@millrace/core';
import { accuracy, crossEntropy } from '@millrace/tensor';
import type * as tf from '@tensorflow/tfjs';
import type { Model, ScoreContext, Scores } from '../model.js';

/** `samples` must count the labels that are not -100. */
export type WithLabels = Batch & Pick<LabelledBatch, 'labels'>;

export interface ClassNetwork<B extends WithLabels = LabelledBatch> extends Omit<Model<B>, 'score'> {
  /** [rows, classes], or [rows, positions, classes] for a label at each position. Runs inside a `tf.tidy`. */
  logits(batch: B, context: ScoreContext): tf.Tensor;
}

/** [labels, classes] */
function logitsByLabel(logits: tf.Tensor): tf.Tensor2D {
  return logits.rank === 2 ? (logits as tf.Tensor2D) : logits.reshape([-1, logits.shape[logits.rank - 1]]);
}

export function classScores(logits: tf.Tensor, labels: Int32Array): Scores {
  const rows = logitsByLabel(logits);
  return { loss: crossEntropy(rows, labels), accuracy: accuracy(rows, labels) };
}

/** Scores the network by cross-entropy and accuracy, over the labels that are not -100. */
export function asClassifier<B extends WithLabels>(network: ClassNetwork<B>): Model<B> {
  const { name, parameters, metadata, replayable } = network;
  return {
    name,
    parameters,
    metadata,
    replayable,
    slice: network.slice?.bind(network),
    score: (batch, context) => classScores(network.logits(batch, context), batch.labels),
  };
}
