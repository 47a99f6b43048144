// Images as their backbone's vectors. Each keeps the key of its pixels, by which splits and copies are decided, since a
// vector's last bits differ between machines.
import type { ShardSet, Split } from '@millrace/core';
import {
  asBuffer,
  BACKBONE_ASSET,
  type BackboneEncoding,
  fixedLists,
  fixedRows,
  type ImageEncoding,
  sum,
} from '@millrace/core/internal';
import { type Data, FixedSizeBinary, makeData } from 'apache-arrow';
import type { Values } from '../conversion/gathered-rows.js';
import type { ShardWriter } from '../conversion/shard-writer.js';
import { keyOf } from '../fingerprint.js';
import { type ImageContext, ImagePlacer, IMAGES, type Scale } from './storage.js';

const KEY_BYTES = 8;
/** The mean squared length of the network's inputs, whatever the backbone, so that one rate and penalty suit all. */
const SQUARED_LENGTH = 512;

/** The key's bytes, and then the vector's. */
export const keyedVector = (pixels: Uint8Array, vector: Float32Array): Uint8Array =>
  Buffer.concat([asBuffer(BigUint64Array.of(keyOf(pixels))), asBuffer(vector)]);

const vectorsIn = (rows: readonly Uint8Array[]): Float32Array =>
  new Float32Array(new Uint8Array(Buffer.concat(rows.map((row) => row.subarray(KEY_BYTES)))).buffer);

/** Welford's running means and squared deviations. */
class VectorMoments {
  private count = 0;
  private readonly means: Float64Array;
  private readonly squares: Float64Array;

  constructor(length: number) {
    [this.means, this.squares] = [new Float64Array(length), new Float64Array(length)];
  }

  add(vector: Float32Array): void {
    this.count++;
    vector.forEach((value, i) => {
      const step = value - this.means[i];
      this.means[i] += step / this.count;
      this.squares[i] += step * (value - this.means[i]);
    });
  }

  /** One deviation for all: a scale for each would blow up the features that are seldom active. */
  scaling(): Pick<ImageEncoding, 'mean' | 'deviation'> {
    const deviation = Math.fround(Math.sqrt(sum([...this.squares]) / this.count / SQUARED_LENGTH));
    return { mean: Array.from(this.means, Math.fround), deviation: [deviation > 1e-30 ? deviation : 1] };
  }
}

/** Features that come out of a ReLU have long tails, which their square roots draw in. */
class VectorScale implements Scale {
  private readonly plain: VectorMoments;
  private roots: VectorMoments | undefined;

  constructor(private readonly backbone: BackboneEncoding) {
    [this.plain, this.roots] = [new VectorMoments(backbone.length), new VectorMoments(backbone.length)];
  }

  add(row: Uint8Array): void {
    const vector = vectorsIn([row]);
    this.plain.add(vector);
    if (vector.some((value) => value < 0)) this.roots = undefined;
    this.roots?.add(vector.map(Math.sqrt));
  }

  scaling(): ReturnType<Scale['scaling']> {
    const { backbone, plain, roots } = this;
    return { ...(roots ?? plain).scaling(), backbone: { ...backbone, roots: roots !== undefined } };
  }
}

class VectorPlacer extends ImagePlacer {
  private readonly backbone: NonNullable<ImageContext['backbone']>;

  constructor(writer: ShardWriter, context: ImageContext) {
    const { backbone } = context as Required<ImageContext>;
    super(writer, context, new VectorScale(backbone.encoding));
    this.backbone = backbone;
  }

  override async *finish(): AsyncGenerator<void> {
    yield* super.finish();
    await this.writer.asset(BACKBONE_ASSET, this.backbone.bytes);
  }

  protected override keyIn(row: Uint8Array): bigint {
    return asBuffer(row).readBigUInt64LE();
  }

  protected override async *storedValues(shards: ShardSet, split: Split): AsyncGenerator<Values> {
    for (const group of shards.split(split).rowGroups) {
      const batch = await group.read(['key', 'vector']);
      const columns = ['key', 'vector'].map((name) => fixedRows(batch, name));
      for (let row = 0; row < group.rows; row++) yield Buffer.concat(columns.map((at) => asBuffer(at(row))));
    }
  }

  protected override columnsOf(rows: Uint8Array[]): Record<string, Data> {
    const keys = Buffer.concat(rows.map((row) => row.subarray(0, KEY_BYTES)));
    return {
      key: makeData({ type: new FixedSizeBinary(KEY_BYTES), length: rows.length, data: keys }),
      vector: fixedLists(vectorsIn(rows), this.backbone.encoding.length),
    };
  }
}

export const IMAGE_VECTORS: typeof IMAGES = {
  ...IMAGES,
  placer: (writer, context) => new VectorPlacer(writer, context),
};
