// The two built-in networks. `cnn` is stages of convolution, ReLU and 2 x 2 max pooling before the dense layers;
// `mlp` is the dense layers alone. Parameters have PyTorch's shapes and initial distribution. For a table, the
// `mlp` may be part of an ensemble with trees.
import { type DenseRows, type Encoding, inputShapeOf, type LabelledBatch, UserError } from '@millrace/core';
import {
  backboneOf,
  encodingSchema,
  parseJson,
  readsPixels,
  sliceLabelled,
  sum,
} from '@millrace/core/internal';
import { conv2d, drawDropout, dropout, linear } from '@millrace/tensor';
import * as tf from '@tensorflow/tfjs';
import { constant, initialParameters, type Parameter, uniform } from '../initial.js';
import type { Model, ScoreContext, Scores } from '../model.js';
import { hasLargeProducts } from '../product-size.js';
import { isUnchanged } from '../unchanged.js';
import {
  type Metadata,
  requireAtMost,
  sizeOf,
  type TrainingState,
  type Weights,
  withWeights,
} from '../weights.js';
import { classScores } from './class-network.js';
import { Ensemble, ensembleIn, type Fitted } from './ensemble/ensemble.js';

export interface ClassifierConfig {
  /** Each convolution's filters. With none, the network is an MLP. */
  readonly channels: readonly number[];
  /** Odd. */
  readonly kernelSize: number;
  /** The widths of the dense layers before the last. */
  readonly hidden: readonly number[];
  /** The share of each hidden dense layer's outputs that training drops. */
  readonly dropout: number;
}

export const DEFAULT_NETWORKS = {
  cnn: { channels: [32, 64], kernelSize: 3, hidden: [128], dropout: 0 },
  mlp: { channels: [], kernelSize: 3, hidden: [128, 128], dropout: 0.1 },
} satisfies Record<string, ClassifierConfig>;

/** An `mlp` on a backbone's vectors is a linear probe. */
export function defaultNetwork(
  encoding: Encoding,
  network: keyof typeof DEFAULT_NETWORKS = readsPixels(encoding) ? 'cnn' : 'mlp',
): ClassifierConfig {
  const usual = DEFAULT_NETWORKS[network];
  return network === 'mlp' && backboneOf(encoding) ? { ...usual, hidden: [] } : usual;
}

/** With Adam's state, a checkpoint of this many takes 1.2 GB. */
const MOST_PARAMETERS = 100e6;

export interface Layer {
  readonly name: string;
  /** The weight's: [filters, channels, size, size] or [outputs, inputs]. */
  readonly shape: number[];
  /** For a convolution. An image that is one pixel high or wide is pooled no further. */
  readonly pool?: number;
}

function layersOf(
  encoding: Encoding,
  { channels, kernelSize, hidden }: ClassifierConfig,
  shape = inputShapeOf(encoding),
): Layer[] {
  const convolutions = channels.map((filters, i): Layer => {
    const [height, width, inputs] = shape;
    const pool = Math.min(2, height, width);
    shape = [Math.floor(height / pool), Math.floor(width / pool), filters];
    return { name: `conv.${i}`, shape: [filters, inputs, kernelSize, kernelSize], pool };
  });
  const widths = [sizeOf(shape), ...hidden, encoding.classes.length];
  const dense = widths.slice(1).map((outputs, i) => ({ name: `dense.${i}`, shape: [outputs, widths[i]] }));
  return [...convolutions, ...dense];
}

/** The sizes that weights imply, or `undefined` if they are not a classifier's. */
export function classifierConfigOf(
  weights: Weights,
  metadata: Metadata,
): Omit<ClassifierConfig, 'dropout'> | undefined {
  const shapesOf = (group: string): (readonly number[])[] => {
    const shapes = [];
    for (let weight; (weight = weights.get(`${group}.${shapes.length}.weight`));) shapes.push(weight.shape);
    return shapes;
  };
  const [convolutions, dense] = [shapesOf('conv'), shapesOf('dense')];
  if (!('encoding' in metadata) || dense.length === 0) return undefined;
  return {
    channels: convolutions.map(([filters]) => filters),
    kernelSize: convolutions.at(0)?.[2] ?? DEFAULT_NETWORKS.cnn.kernelSize,
    hidden: dense.slice(0, -1).map(([outputs]) => outputs),
  };
}

/** `source` names the weights in an error. */
export function encodingIn({ metadata }: Pick<TrainingState, 'metadata'>, source: string): Encoding {
  const encoding = encodingSchema.safeParse(parseJson(metadata?.encoding ?? '')).data;
  if (encoding) return encoding;
  throw new UserError(
    `${source} does not hold a classifier: its classes and scaling are missing or damaged.`,
  );
}

export class Classifier implements Model<LabelledBatch> {
  readonly name = 'classifier';
  readonly slice = sliceLabelled;
  readonly config: ClassifierConfig;
  readonly parameters: ReadonlyMap<string, tf.Variable>;
  readonly metadata: Metadata;
  /** @internal */
  readonly layers: Layer[];
  /** @internal */
  readonly ensemble?: Ensemble;

  /** The `cnn` for images and the `mlp` for a table, unless `config` says otherwise. The caller disposes of it. */
  constructor(
    readonly encoding: Encoding,
    config: Partial<ClassifierConfig> = {},
    seed = 0,
    /** @internal */
    fitted?: Fitted,
  ) {
    this.config = { ...defaultNetwork(encoding), ...config };
    if (!readsPixels(encoding) && this.config.channels.length > 0) {
      const held =
        encoding.kind === 'table'
          ? 'images, and this is a table'
          : "pixels, and these are a backbone's vectors";
      throw new UserError(`The cnn needs ${held}. Set model.network to mlp.`);
    }
    this.layers = layersOf(encoding, this.config, fitted && [fitted.ramps.length / 4]);
    const count = sum(this.layers.map(({ shape }) => sizeOf(shape)));
    requireAtMost(MOST_PARAMETERS, count, 'Lower model.hidden, or give it a smaller input.');
    // One layer has no symmetry to break, and few examples would not train a random start away.
    const isProbe = backboneOf(encoding) !== undefined && this.layers.length === 1;
    const dense = initialParameters(
      this.layers.flatMap(({ name, shape }): Parameter[] => {
        const fill = isProbe ? constant(0) : uniform(1 / Math.sqrt(sizeOf(shape.slice(1))));
        return [
          [`${name}.weight`, shape, fill],
          [`${name}.bias`, [shape[0]], fill],
        ];
      }),
      seed,
    );
    this.ensemble = fitted && new Ensemble(fitted, encoding.classes.length);
    this.parameters = new Map([...dense, ...(this.ensemble?.parameters ?? [])]);
    this.metadata = { encoding: JSON.stringify(encoding), ...this.ensemble?.metadata };
  }

  get gainsFromBf16(): boolean {
    return hasLargeProducts(this.parameters);
  }

  /** From what `readWeightsFile` gives. `source` names the weights in an error. */
  static from(state: Pick<TrainingState, 'weights' | 'metadata'>, source = 'The weights file'): Classifier {
    const [encoding, { weights, metadata = {} }] = [encodingIn(state, source), state];
    const fitted = encoding.kind === 'table' ? ensembleIn(metadata, encoding, source) : undefined;
    const model = new Classifier(encoding, classifierConfigOf(weights, metadata), 0, fitted);
    return withWeights(model, state.weights, source);
  }

  get replayable(): boolean {
    return isUnchanged(this, Classifier);
  }

  /** [rows, classes], for encoded rows. The network learns by itself, so in training they are without the trees'. */
  logits(rows: DenseRows & Pick<LabelledBatch, 'firstRow'>, context?: ScoreContext): tf.Tensor2D {
    const { ensemble } = this;
    if (!ensemble || context?.training) return this.networkLogits(rows, context);
    return tf.tidy(() => ensemble.blended(this.networkLogits(rows), rows.values));
  }

  /** @internal */
  networkLogits(
    { values, shape, firstRow = 0 }: DenseRows & Pick<LabelledBatch, 'firstRow'>,
    context?: ScoreContext,
  ): tf.Tensor2D {
    const { channels, kernelSize, dropout: rate } = this.config;
    const random = context?.training && rate > 0 ? context.random() : undefined;
    return tf.tidy(() => {
      let x = tf.tensor(values, channels.length > 0 ? [...shape] : [shape[0], sizeOf(shape.slice(1))]);
      x = this.ensemble?.encode(x) ?? x;
      for (const [i, { name, pool }] of this.layers.entries()) {
        const [weight, bias] = ['weight', 'bias'].map(
          (part) => this.parameters.get(`${name}.${part}`) as tf.Variable,
        );
        if (pool) {
          const flatten = i === channels.length - 1;
          x = conv2d(x, weight, { bias, padding: kernelSize >> 1, activation: 'relu', pool, flatten });
        } else if (i < this.layers.length - 1) {
          x = dropout(
            linear(x, weight, { bias, activation: 'relu' }),
            random && drawDropout(rate, random, firstRow * weight.shape[0]),
          );
        } else {
          x = linear(x, weight, { bias });
        }
      }
      return x as tf.Tensor2D;
    });
  }

  score(batch: LabelledBatch, context?: ScoreContext): Scores {
    return classScores(this.logits(batch, context), batch.labels);
  }

  dispose(): void {
    tf.dispose([...this.parameters.values()]);
    this.ensemble?.dispose();
  }
}
