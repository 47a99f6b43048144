// Llama's network: RMSNorm, rotary grouped-query attention and SwiGLU, with what Mistral, Qwen2 and Qwen3 add to it.
// N tokens in all, d width, V vocabulary.
import type { Random, TokenBatch } from '@millrace/core';
import { sliceTokens } from '@millrace/core/internal';
import {
  causalAttention,
  drawDropout,
  type Dropout,
  dropout,
  recomputed,
  rmsNorm,
  swiglu,
} from '@millrace/tensor';
import * as tf from '@tensorflow/tfjs';
import { initialParameters } from '../initial.js';
import type { Model, ScoreContext, Scores } from '../model.js';
import { hasLargeProducts } from '../product-size.js';
import { isUnchanged } from '../unchanged.js';
import { type Metadata, type TrainingState, type Weights, withWeights } from '../weights.js';
import type { KeyValueCache } from './cache.js';
import {
  completeConfig,
  EMBEDDING,
  FINAL_NORM,
  HEAD,
  headWidthOf,
  layerLayout,
  type LayerPart,
  type LlamaConfig,
  llamaLayout,
  metadataOf,
  nameOf,
  slidingWindowOf,
  storedConfig,
} from './config.js';
import { llamaParameters, type LlamaStart } from './initial.js';
import { type LlamaLayers, trainedLayers } from './layers.js';
import { type LoraConfig, storedLora } from './lora-config.js';
import { loraLayers } from './lora-layers.js';
import { rotaryTable } from './rotary.js';

export interface LlamaOptions {
  readonly seed?: number;
  /** Whose initial distribution to draw from. `zeros` is for a network whose weights are about to be loaded. */
  readonly start?: LlamaStart | 'zeros';
  /** After the embedding, on the attention weights, and on what each block adds. */
  readonly dropout?: number;
  /** More to store with the weights, such as the tokenizer. */
  readonly metadata?: Metadata;
  /** The tokens that it is trained and scored on at a time. Without it, its whole context. */
  readonly window?: number;
  /** @internal Its parameters are then new adapters over these weights. */
  readonly lora?: { readonly config: LoraConfig; readonly base: Weights };
}

interface Pass {
  /** Dropout applies if there is one. */
  readonly random?: Random;
  readonly cache?: KeyValueCache;
  readonly positions?: Int32Array;
  readonly firstRow?: number;
  readonly recompute?: boolean;
}

export class Llama implements Model<TokenBatch> {
  readonly name = 'llama';
  readonly slice = sliceTokens;
  readonly config: LlamaConfig;
  readonly window: number;
  readonly metadata: Metadata;
  readonly parameters: ReadonlyMap<string, tf.Variable>;
  /** @internal */
  readonly lora?: LoraConfig;
  /** @internal */
  readonly frozen: readonly tf.Variable[];
  private readonly layers: LlamaLayers;
  private readonly dropoutRate: number;
  private readonly turnsFor: (positions: number) => Float32Array;

  /** The caller disposes of it. */
  constructor(config: Parameters<typeof completeConfig>[0], options: LlamaOptions = {}) {
    const { seed = 0, start = 'llama2.c', lora } = options;
    const full = (this.config = completeConfig(config));
    this.metadata = {
      ...options.metadata,
      ...metadataOf(full),
      ...(lora && { lora: JSON.stringify(lora.config) }),
    };
    this.lora = lora?.config;
    this.window = options.window ?? full.max_seq_len;
    this.dropoutRate = options.dropout ?? 0;
    this.turnsFor = rotaryTable(full);
    const isZeros = start === 'zeros';
    this.layers = lora
      ? loraLayers(full, lora.config, lora.base, seed)
      : trainedLayers(
          initialParameters(llamaParameters(full, isZeros ? 'llama2.c' : start), isZeros ? null : seed),
        );
    this.parameters = this.layers.parameters;
    this.frozen = this.layers.frozen;
  }

  get gainsFromBf16(): boolean {
    return hasLargeProducts(new Map([...llamaLayout(this.config)].map(([name, shape]) => [name, { shape }])));
  }

  /** From what `readWeightsFile` or a checkpoint gives. candle's file stores no `config`, so it needs one. */
  static from(
    { weights, metadata }: Pick<TrainingState, 'weights' | 'metadata'>,
    config = storedConfig(metadata),
  ): Llama {
    if (!config) throw new RangeError("These weights do not state a Llama's configuration: pass one.");
    if (storedLora(metadata))
      throw new RangeError(
        'These are LoRA adapters, without their base. Open the run with loadModel, or export it.',
      );
    const model = new Llama(config, { start: 'zeros', metadata });
    return withWeights(model, weights, 'The weights file');
  }

  get hiddenWeights(): string[] {
    return [...this.parameters].flatMap(([name, { rank }]) =>
      rank === 2 && name.includes('.layers.') ? [name] : [],
    );
  }

  get replayable(): boolean {
    return isUnchanged(this, Llama);
  }

  /** [N, V] for `windows` sequences of equal length, laid end to end. */
  logits(tokens: Int32Array, windows = 1): tf.Tensor2D {
    return tf.tidy(() => this.layers.logits(this.states(tokens, windows), this.head));
  }

  /** @internal [1, V] for the token after `tokens`, which follow those in the cache and are added to it. */
  nextLogits(tokens: Int32Array, cache: KeyValueCache): tf.Tensor2D {
    return cache.extend(tokens, (own) =>
      this.layers.logits(this.states(own, 1, { cache }).slice(own.length - 1), this.head),
    );
  }

  score({ inputs, targets, positions, windows, firstRow }: TokenBatch, context?: ScoreContext): Scores {
    const random = context?.training && this.dropoutRate > 0 ? context.random() : undefined;
    const states = this.states(inputs, windows, {
      random,
      positions,
      firstRow,
      recompute: context?.recompute,
    });
    return { loss: this.layers.loss(states, this.head, targets) };
  }

  dispose(): void {
    tf.dispose([...this.parameters.values(), ...this.frozen]);
  }

  private get head(): string {
    return this.config.tied ? EMBEDDING : HEAD;
  }

  private added(residual: tf.Tensor, input: tf.Tensor, weight: string, rule?: Dropout): tf.Tensor2D {
    if (!rule) return this.layers.addProjected(residual, input, weight);
    return residual.add(dropout(this.layers.project(input, [weight])[0], rule));
  }

  private queryKeyValue(input: tf.Tensor2D, part: (name: LayerPart) => string): tf.Tensor2D[] {
    const { architecture, norm_eps } = this.config;
    const names = ['query', 'key', 'value'] as const;
    const biases = architecture === 'qwen2' ? names.map((name) => part(`${name}Bias`)) : undefined;
    const [query, key, value] = this.layers.project(input, names.map(part), biases);
    if (architecture !== 'qwen3') return [query, key, value];
    const normed = (rows: tf.Tensor2D, gain: string): tf.Tensor2D =>
      rmsNorm(rows.reshape([-1, headWidthOf(this.config)]), this.layers.gain(gain), norm_eps).reshape(
        rows.shape,
      );
    return [normed(query, part('queryNorm')), normed(key, part('keyNorm')), value];
  }

  /** [N, d]: what the head reads. */
  private states(tokens: Int32Array, sequences: number, pass: Pass = {}): tf.Tensor2D {
    const { dim, n_layers, n_heads: heads, norm_eps } = this.config;
    const { random, cache, positions, firstRow = 0 } = pass;
    const length = tokens.length / sequences;
    const drop = (perToken = dim): Dropout | undefined =>
      random && drawDropout(this.dropoutRate, random, firstRow * length * perToken);
    const turns = this.turnsFor(cache?.room ?? length);
    const parts = [...layerLayout(this.config).keys()];
    const { layers } = this;
    let x = dropout(layers.lookup(EMBEDDING, tokens), drop());
    for (let layer = 0; layer < n_layers; layer++) {
      const part = (name: LayerPart): string => nameOf(layer, name);
      const window = slidingWindowOf(this.config, layer);
      const attention = { sequences, heads, turns, positions, window, dropout: drop(heads * length) };
      const [afterAttention, afterFeedForward] = [drop(), drop()];
      const block = (input: tf.Tensor2D): tf.Tensor2D => {
        const asked = rmsNorm(input, layers.gain(part('attentionNorm')), norm_eps);
        const [query, key, value] = this.queryKeyValue(asked, part);
        const attended =
          cache?.attend(layer, [query, key, value], attention) ??
          causalAttention(query, key, value, attention);
        const middle = this.added(input, attended, part('output'), afterAttention);
        const fed = rmsNorm(middle, layers.gain(part('feedForwardNorm')), norm_eps);
        const [gate, up] = layers.project(fed, [part('gate'), part('up')]);
        return this.added(middle, swiglu(gate, up), part('down'), afterFeedForward);
      };
      const input = x;
      x = pass.recompute
        ? recomputed(
            block,
            input,
            parts.flatMap((name) => layers.parametersOf(part(name))),
          )
        : tf.tidy(() => block(input));
      input.dispose();
    }
    return rmsNorm(x, layers.gain(FINAL_NORM), norm_eps);
  }
}
