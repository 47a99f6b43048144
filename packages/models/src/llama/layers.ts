// The places where a Llama uses its weights, which are named as in `llamaLayout`.
import { addLinear, linear, linearCrossEntropy, lookup, projections } from '@millrace/tensor';
import type * as tf from '@tensorflow/tfjs';

export interface LlamaLayers {
  readonly parameters: ReadonlyMap<string, tf.Variable>;
  /** What is used, and neither trained nor saved. */
  readonly frozen: readonly tf.Variable[];
  /** The parameters on which a weight depends. */
  parametersOf(weight: string): tf.Variable[];
  /** A norm's gain. */
  gain(name: string): tf.Tensor;
  lookup(table: string, tokens: Int32Array): tf.Tensor2D;
  /** `biases` has one for each weight. */
  project(input: tf.Tensor, weights: readonly string[], biases?: readonly string[]): tf.Tensor2D[];
  addProjected(residual: tf.Tensor, input: tf.Tensor, weight: string): tf.Tensor2D;
  logits(states: tf.Tensor, head: string): tf.Tensor2D;
  loss(states: tf.Tensor, head: string, targets: Int32Array): tf.Scalar;
}

/** Every weight is a parameter. */
export function trainedLayers(parameters: ReadonlyMap<string, tf.Variable>): LlamaLayers {
  const named = (name: string): tf.Variable => parameters.get(name) as tf.Variable;
  return {
    parameters,
    frozen: [],
    parametersOf: (weight) => [named(weight)],
    gain: named,
    lookup: (table, tokens) => lookup(named(table), tokens),
    project: (input, weights, biases) =>
      biases
        ? weights.map((weight, i) => linear(input, named(weight), { bias: named(biases[i]) }))
        : projections(input, weights.map(named)),
    addProjected: (residual, input, weight) => addLinear(residual, input, named(weight)),
    logits: (states, head) => linear(states, named(head)),
    loss: (states, head, targets) => linearCrossEntropy(states, named(head), targets),
  };
}
