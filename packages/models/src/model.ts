import type { Batch, Random, Share } from '@millrace/core';
import type * as tf from '@tensorflow/tfjs';
import type { Metadata } from './weights.js';

export interface ScoreContext {
  readonly training: boolean;
  /** A stream for dropout and the like. It depends on the seed and the step alone, so a resumed run repeats it. */
  readonly random: () => Random;
  /** Whether memory is short, so that a deep network should run its blocks through `recomputed`. */
  readonly recompute?: boolean;
}

/** Means over a batch's samples. */
export interface Scores {
  readonly loss: tf.Scalar;
  readonly [metric: string]: tf.Scalar;
}

/** All that the trainer knows of a network. */
export interface Model<B extends Batch = Batch> {
  readonly name: string;
  /** Every variable that training changes. One that is not trainable, such as a moving mean, is only saved. */
  readonly parameters: ReadonlyMap<string, tf.Variable>;
  /** @internal Variables that it uses, and that are neither trained nor saved. They move to its device with it. */
  readonly frozen?: readonly tf.Variable[];
  /**
   * The weights between hidden layers, which are those that Muon updates. Without it they are taken to be all of two or
   * more dimensions but the first, the last, and those with `emb` or `table` in their names.
   */
  readonly hiddenWeights?: readonly string[];
  /** Whether its products are so large that `train.precision=auto` should take bf16 where that is fast. */
  readonly gainsFromBf16?: boolean;
  /**
   * Stored with the weights, so that they can be used without the data or the settings. A resumed run takes another
   * `code` here to mean that the model's code has changed.
   */
  readonly metadata?: Metadata;
  /**
   * Lets the trainer record a step and replay it without calling `score`. It promises that `score` hands the batch's
   * typed arrays to operations without looking into them, and has no state but its variables.
   */
  readonly replayable?: boolean;
  /** @internal The fields of a batch that `score` reads only inside `eachStep`, and whose lengths may then vary. */
  readonly raggedFields?: readonly string[];
  /** Runs inside a `tf.tidy`. */
  score(batch: B, context: ScoreContext): Scores;
  /** A rank's rows of a batch, with their own `samples`, which may be 0. Without it, the dataset's is used. */
  slice?(batch: B, share: Share): B;
}
