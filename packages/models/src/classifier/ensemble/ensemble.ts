// What a table's default classifier has besides its dense layers: ramps that encode its numbers, boosted trees whose
// logits are blended with the network's, and offsets that decide among uneven classes. The ramps and the trees are
// fitted before the first step and kept in the weights' metadata. The blend and the offsets are set at each validation.
import { type LabelledBatch, UserError } from '@millrace/core';
import { asBuffer, layoutOf, type TableEncoding } from '@millrace/core/internal';
import { ownVariable } from '@millrace/tensor';
import * as tf from '@tensorflow/tfjs';
import type { Metadata } from '../../weights.js';
import { binRows } from './binned-rows.js';
import { boost, type BoostingOptions } from './boosting.js';
import { Forest } from './forest.js';
import { type Ramp, rampOf, rampsOf } from './ramps.js';
import { type Distribution, distributionsOf, quantileCuts, sampleRows } from './sampled-rows.js';

const BINS = { least: 32, most: 255, rowsInEach: 16 };

/** The weights of the network's logits and of the trees', until validation says otherwise. */
export const USUAL_BLEND: [number, number] = [0.4, 0.6];

/** @internal */
export interface Fitted {
  /** [ramps, 4] */
  readonly ramps: Float32Array;
  readonly forest: Forest;
  /** The most that boosting was allowed. */
  readonly rounds: number;
  /** How noisy the labels are: the share of the loss that the trees leave on rows that they have not seen. */
  readonly unexplained: number;
}

function thresholdsOf(distribution: Distribution, rows: number): Float32Array {
  const { values } = distribution;
  const bins = Math.max(BINS.least, Math.min(BINS.most, Math.floor(rows / BINS.rowsInEach)));
  return Float32Array.from(quantileCuts(distribution, bins), (i) => {
    const middle = Math.fround((values[i] + values[i + 1]) / 2);
    return middle < values[i + 1] ? middle : values[i];
  });
}

/** `batches` are those of a training split of `count` rows, in random order. */
export async function fitEnsemble(
  { columns, classes }: TableEncoding,
  batches: AsyncIterable<LabelledBatch>,
  count: number,
  options: Omit<BoostingOptions, 'classes'>,
): Promise<Fitted> {
  const { inputs } = layoutOf(columns);
  const rows = await sampleRows(batches, count, inputs.length);
  options.signal?.throwIfAborted();
  const numbers = inputs.filter(({ kind }) => kind === 'scaled').length;
  const [ramps, thresholds]: [Ramp[], Float32Array[]] = [[], []];
  for (const distribution of distributionsOf(rows)) {
    const source = thresholds.length;
    const { kind } = inputs[source];
    ramps.push(
      ...(kind === 'scaled' ? rampsOf(source, distribution, numbers) : [rampOf(source, distribution)]),
    );
    // Another runtime's sine may round to the other side of a threshold.
    thresholds.push(kind === 'sine' ? new Float32Array() : thresholdsOf(distribution, rows.labels.length));
  }
  const boosted = await boost(binRows(rows, thresholds), { ...options, classes: classes.length });
  return { ramps: Float32Array.from(ramps.flat()), rounds: options.rounds, ...boosted };
}

function floatsIn(base64 = ''): Float32Array {
  const bytes = Uint8Array.from(Buffer.from(base64, 'base64'));
  return new Float32Array(bytes.buffer, 0, bytes.length >> 2);
}

/** `undefined` for weights that are a network alone. `source` names them in an error. */
export function ensembleIn(metadata: Metadata, encoding: TableEncoding, source: string): Fitted | undefined {
  if (!('trees' in metadata)) return undefined;
  const [ramps, forest] = [floatsIn(metadata.ramps), new Forest(floatsIn(metadata.trees))];
  const width = layoutOf(encoding.columns).inputs.length;
  const isSound = (value: number, i: number): boolean =>
    i % 4 ? Number.isFinite(value) : value >= 0 && value < width;
  if (
    ramps.length > 0 &&
    ramps.length % 4 === 0 &&
    ramps.every(isSound) &&
    forest.fits(width, encoding.classes.length)
  )
    return { ramps, forest, rounds: Number(metadata.rounds), unexplained: Number(metadata.unexplained) || 1 };
  throw new UserError(`${source} does not hold a whole classifier: its trees are damaged.`);
}

function untrainable(values: Float32Array): tf.Variable {
  return Object.assign(ownVariable(values, [values.length]), { trainable: false });
}

export class Ensemble {
  /** The weights of the network's logits and of the trees'. */
  readonly blend = untrainable(Float32Array.from(USUAL_BLEND));
  /** The class that is named is that of the largest logit plus offset. Probabilities do not have them. */
  readonly offsets: tf.Variable;
  /** A user's own, which go before those. */
  fixedOffsets?: Float32Array;
  private readonly rampParts: tf.Tensor[];

  constructor(
    readonly fitted: Fitted,
    private readonly classes: number,
  ) {
    this.offsets = untrainable(new Float32Array(classes));
    this.rampParts = [0, 1, 2, 3].map((part) =>
      tf.keep(tf.tensor1d(this.rampPart(part), part ? 'float32' : 'int32')),
    );
  }

  get parameters(): [string, tf.Variable][] {
    return [
      ['blend', this.blend],
      ['offsets', this.offsets],
    ];
  }

  get metadata(): Metadata {
    const { ramps, forest, rounds, unexplained } = this.fitted;
    return {
      ramps: asBuffer(ramps).toString('base64'),
      trees: asBuffer(forest.packed).toString('base64'),
      rounds: String(rounds),
      unexplained: String(unexplained),
    };
  }

  async offsetsInUse(): Promise<Float32Array> {
    return this.fixedOffsets ?? this.offsets.data<'float32'>();
  }

  /** One of the four numbers of each ramp. */
  rampPart(part: number): Float32Array {
    return this.fitted.ramps.filter((_, i) => i % 4 === part);
  }

  /** From [rows, inputs] to [rows, ramps]. */
  encode(inputs: tf.Tensor): tf.Tensor {
    const [sources, centres, reaches, gains] = this.rampParts;
    return tf.gather(inputs, sources, 1).sub(centres).div(reaches).clipByValue(-1, 1).mul(gains);
  }

  /** [rows, classes] */
  treeLogits(inputs: Float32Array, rows: number): Float32Array {
    return this.fitted.forest.logits(inputs, inputs.length / rows, this.classes);
  }

  blended(networkLogits: tf.Tensor2D, inputs: Float32Array): tf.Tensor2D {
    const trees = tf.tensor(this.treeLogits(inputs, networkLogits.shape[0]), networkLogits.shape);
    const [ofNetwork, ofTrees] = tf.split(this.blend, 2);
    return networkLogits.mul(ofNetwork).add(trees.mul(ofTrees));
  }

  /** The parameters are disposed of with the network's. */
  dispose(): void {
    tf.dispose(this.rampParts);
  }
}
