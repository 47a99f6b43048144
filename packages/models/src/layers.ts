// A network of TensorFlow.js's layers as a model for the trainer.
import { type Batch, randomFor, UserError } from '@millrace/core';
import { withSeededRandom } from '@millrace/core/internal';
import * as tf from '@tensorflow/tfjs';
import type { Model, ScoreContext, Scores } from './model.js';

export interface LayersOptions<B extends Batch> {
  readonly name: string;
  /** Of the initial weights, where a function builds the network. 0 unless given, like a run's. */
  readonly seed?: number;
  /** The promise that lets steps be replayed: see `Model`. It covers any layers of your own too. */
  readonly replayable?: boolean;
  /** `forward` applies the network, with dropout and batch statistics in training only. */
  score(
    batch: B,
    forward: <Out extends tf.Tensor | tf.Tensor[] = tf.Tensor>(inputs: tf.Tensor | tf.Tensor[]) => Out,
    context: ScoreContext,
  ): Scores;
}

/** Names such as `layers.2.kernel`. TensorFlow.js's own count all the layers that the process has ever made. */
function* namedWeights(layer: tf.layers.Layer, path = ''): Generator<[string, tf.LayerVariable]> {
  if (layer instanceof tf.LayersModel) {
    const layers = layer.layers.filter((inner) => inner.getClassName() !== 'InputLayer');
    for (const [i, inner] of layers.entries()) yield* namedWeights(inner, `${path}layers.${i}.`);
    return;
  }
  const seen = new Map<string, number>();
  // In the order of their making, since freezing changes that of `weights`.
  for (const weight of layer.weights.toSorted((a, b) => a.id - b.id)) {
    const name = weight.originalName.split('/').at(-1) as string;
    const repeats = seen.get(name) ?? 0;
    seen.set(name, repeats + 1);
    yield [`${path}${name}${repeats > 0 ? `_${repeats}` : ''}`, weight];
  }
}

/**
 * All the network's weights are saved, and those of frozen layers stay as they are. Its regularisers are added to the
 * loss in training. A network that is given ready, such as a loaded one, keeps its weights.
 */
export function fromLayers<B extends Batch>(
  source: tf.LayersModel | (() => tf.LayersModel),
  options: LayersOptions<B>,
): Model<B> & { readonly network: tf.LayersModel; dispose(): void } {
  const { name, seed = 0, replayable } = options;
  const network =
    typeof source === 'function' ? withSeededRandom(() => randomFor(seed, 'initial'), source) : source;
  if (network.stateful)
    throw new UserError(
      `${name} has a stateful layer, whose state a checkpoint would lose. Leave out "stateful".`,
    );
  // A variable's own flag is not to be trusted: a layer made frozen never sets it, and building a Sequential resets it.
  const trainable = new Set(network.trainableWeights);
  if (!network.built) network.build([]);
  const parameters = new Map<string, tf.Variable>();
  const listed = new Set<tf.LayerVariable>();
  for (const [path, weight] of namedWeights(network)) {
    weight.trainable = trainable.has(weight);
    if (!listed.has(weight)) parameters.set(path, weight.read() as tf.Variable);
    listed.add(weight);
  }
  return {
    name,
    network,
    parameters,
    replayable,
    score(batch, context) {
      const { training } = context;
      const scores = options.score(batch, (inputs) => network.apply(inputs, { training }) as never, context);
      const penalties = training ? network.calculateLosses() : [];
      return { ...scores, loss: penalties.reduce((loss, penalty) => loss.add(penalty), scores.loss) };
    },
    dispose: () => void network.dispose(),
  };
}
