// Turns one embedder's vector into another's: facefusion-labs' first converter (`plain`), or its successor CrossFace.
// Each row is scaled to unit length by itself, so its result does not depend on the rest of the batch.
import { type DenseBatch, type Random } from '@millrace/core';
import { sliceDense } from '@millrace/core/internal';
import { drawDropout, linear, meanSquaredError } from '@millrace/tensor';
import { addScaled, layerNormGelu, sumOfUnitRows } from '@millrace/tensor/internal';
import * as tf from '@tensorflow/tfjs';
import { constant, initialParameters, normal, type Parameter, uniform } from '../initial.js';
import type { Model, ScoreContext, Scores } from '../model.js';
import { hasLargeProducts } from '../product-size.js';
import { isUnchanged } from '../unchanged.js';
import { requireAtMost, sizeOf, type Weights, withWeights } from '../weights.js';
import {
  DEFAULT_EMBEDDING,
  type EmbeddingConfig,
  embeddingConfigOf,
  type Layer,
  layersOf,
  SHORTCUT,
  SHORTCUT_SHARE,
} from './layout.js';

/** PyTorch's `normalize` divides by no less, so that a row of zeros stays one. */
export const LEAST_LENGTH = 1e-12;
const MOST_PARAMETERS = 200e6;
const CROSSFACE_BIAS = 0.01;

export function unitRows(values: Float32Array, width: number): Float32Array {
  const unit = new Float32Array(values.length);
  for (let start = 0; start < values.length; start += width) {
    let squares = 0;
    for (let i = start; i < start + width; i++) squares += values[i] * values[i];
    const scale = 1 / Math.max(Math.sqrt(squares), LEAST_LENGTH);
    for (let i = start; i < start + width; i++) unit[i] = values[i] * scale;
  }
  return unit;
}

/** In PyTorch's order. */
function* parametersOf(config: EmbeddingConfig): Generator<Parameter> {
  const { network, sourceWidth, targetWidth } = config;
  const shortcut = { name: SHORTCUT, inputs: sourceWidth, outputs: targetWidth, isLast: true };
  const layers: Layer[] = [...layersOf(config), ...(network === 'crossface' ? [shortcut] : [])];
  for (const { name, norm, inputs, outputs } of layers) {
    const [pytorch, xavier] = [uniform(1 / Math.sqrt(inputs)), normal(Math.sqrt(2 / (inputs + outputs)))];
    yield [`${name}.weight`, [outputs, inputs], network === 'plain' ? pytorch : xavier];
    yield [`${name}.bias`, [outputs], network === 'plain' ? pytorch : constant(CROSSFACE_BIAS)];
    if (!norm) continue;
    yield [`${norm}.weight`, [outputs], constant(1)];
    yield [`${norm}.bias`, [outputs], constant(0)];
  }
}

export class EmbeddingConverter implements Model<DenseBatch> {
  readonly name = 'embedding';
  readonly slice = sliceDense;
  readonly config: EmbeddingConfig;
  readonly parameters: ReadonlyMap<string, tf.Variable>;

  /**
   * Starts from the original's initial distribution, or with a `seed` of `null` from zeros, for weights that are
   * loaded next. The caller disposes of it.
   */
  constructor(config: Partial<EmbeddingConfig> = {}, seed: number | null = 0) {
    this.config = { ...DEFAULT_EMBEDDING, ...config };
    const count = [...parametersOf(this.config)].reduce((total, [, shape]) => total + sizeOf(shape), 0);
    requireAtMost(MOST_PARAMETERS, count, 'Narrow model.hidden, or use --preset plain.');
    this.parameters = initialParameters(parametersOf(this.config), seed);
  }

  get gainsFromBf16(): boolean {
    return hasLargeProducts(this.parameters);
  }

  /** `source` names the weights in an error. */
  static from(weights: Weights, source = 'The weights file'): EmbeddingConverter {
    const model = new EmbeddingConverter(embeddingConfigOf(weights), null);
    return withWeights(model, weights, source);
  }

  get hiddenWeights(): string[] {
    return layersOf(this.config)
      .slice(1, -1)
      .map(({ name }) => `${name}.weight`);
  }

  get replayable(): boolean {
    return isUnchanged(this, EmbeddingConverter);
  }

  /** Raw source vectors laid end to end give [rows, targetWidth]. There is dropout only if `random` is given. */
  convert(sources: Float32Array, random?: Random, firstRow = 0): tf.Tensor2D {
    const { network, sourceWidth, dropout: rate } = this.config;
    const pairOf = (name: string): tf.Variable[] =>
      ['weight', 'bias'].map((part) => this.parameters.get(`${name}.${part}`) as tf.Variable);
    return tf.tidy(() => {
      const input = sumOfUnitRows([tf.tensor2d(sources, [sources.length / sourceWidth, sourceWidth])], false);
      let output = input;
      for (const { name, norm, isLast, outputs } of layersOf(this.config)) {
        const [weight, bias] = pairOf(name);
        output = linear(output, weight, { bias, activation: isLast || norm ? 'none' : 'leaky_relu' });
        if (!norm) continue;
        const [gain, shift] = pairOf(norm);
        const dropped = random && drawDropout(rate, random, firstRow * outputs);
        output = layerNormGelu(output, gain, shift, dropped);
      }
      if (network === 'plain') return output;
      const [weight, bias] = pairOf(SHORTCUT);
      return addScaled(output, linear(input, weight, { bias }), SHORTCUT_SHARE);
    });
  }

  score({ values, targets, firstRow }: DenseBatch, { training, random }: ScoreContext): Scores {
    return {
      loss: meanSquaredError(this.convert(values, training ? random() : undefined, firstRow), targets),
    };
  }

  dispose(): void {
    tf.dispose([...this.parameters.values()]);
  }
}
