// Images of one shape as shards, with their classes and the scale of their pixels.
import { type ShardSet, type Split, UserError } from '@millrace/core';
import { type BackboneEncoding, type ImageEncoding, sum } from '@millrace/core/internal';
import { type Data, FixedSizeBinary, makeData, type Uint8 } from 'apache-arrow';
import type { Values } from '../conversion/gathered-rows.js';
import type { RowEntry } from '../conversion/reader.js';
import type { ShardWriter } from '../conversion/shard-writer.js';
import { type BuiltInKind, kindWith, type Storage } from '../conversion/storage.js';
import { ClassCounts, MAX_CLASSES } from '../examples/classes.js';
import { type Example, GatheredExamples } from '../examples/gathered-examples.js';
import { keyOf } from '../fingerprint.js';
import type { ImageShape } from './decode.js';

export interface LabelledImage extends ImageShape {
  readonly source: string;
  readonly label: string;
  /** [height, width, channels] */
  readonly pixels: Uint8Array;
}

export interface ImageContext {
  readonly shape: ImageShape;
  /** What to call the images in a message. */
  readonly name: string;
  readonly notes: readonly string[];
  readonly backbone?: { readonly encoding: BackboneEncoding; readonly bytes: Uint8Array };
}

/** Learns from the training images how to scale what is stored of them. */
export interface Scale {
  add(value: Uint8Array): void;
  scaling(): Pick<ImageEncoding, 'mean' | 'deviation' | 'backbone'>;
}

/** How often each byte occurs in each channel. */
class Histogram implements Scale {
  private readonly counts: Float64Array[];

  constructor(channels: number) {
    this.counts = Array.from({ length: channels }, () => new Float64Array(256));
  }

  add(pixels: Uint8Array): void {
    this.counts.forEach((counts, channel, { length }) => {
      for (let i = channel; i < pixels.length; i += length) counts[pixels[i]]++;
    });
  }

  scaling(): Pick<ImageEncoding, 'mean' | 'deviation'> {
    const meanOf = (counts: Float64Array, term: (value: number) => number): number =>
      sum([...counts].map((count, byte) => count * term(byte / 255))) / sum([...counts]) || 0;
    const mean = this.counts.map((counts) => Math.fround(meanOf(counts, (value) => value)));
    const spreads = this.counts.map((counts, channel) =>
      Math.sqrt(meanOf(counts, (value) => (value - mean[channel]) ** 2)),
    );
    return { mean, deviation: spreads.map((spread) => (spread > 1e-4 ? Math.fround(spread) : 1)) };
  }
}

export function requireFewClasses(names: ReadonlySet<string>): void {
  if (names.size > MAX_CLASSES)
    throw new UserError(`The images have more than the limit of ${MAX_CLASSES} classes.`);
}

/** An image waits as its pixels and their key. */
export class ImagePlacer extends GatheredExamples<Uint8Array, bigint> {
  private readonly classes = new ClassCounts();
  private readonly labels = new Set<string>();

  constructor(
    writer: ShardWriter,
    private readonly context: ImageContext,
    private readonly scale: Scale = new Histogram(context.shape.channels),
  ) {
    super(writer);
  }

  add({ row: { source, label, value }, split }: RowEntry<Example<Uint8Array>>): void {
    const facts = { source, label, split, value: this.keyIn(value) };
    this.onAdopted(facts);
    this.gather(facts, value);
  }

  async *finish(): AsyncGenerator<void> {
    // The writer then says what was skipped.
    if ((yield* this.writeAll()) === 0) return;
    const { shape, name, backbone } = this.context;
    const { notes, ...labels } = this.classes.finish(
      (found) =>
        `${name} has ${found}, and a classifier needs two. Put each class's images in a folder of its own, or add a CSV file of their names and classes.`,
    );
    const described = `The images are stored at ${shape.width}x${shape.height}, in ${shape.channels === 1 ? 'grey' : 'colour'}.`;
    this.writer.about = {
      encoding: { kind: 'images', ...labels, ...shape, ...this.scale.scaling() },
      notes: [...(backbone ? [] : [described]), ...this.context.notes, ...notes],
    };
  }

  protected keyIn(pixels: Uint8Array): bigint {
    return keyOf(pixels);
  }

  protected override onAdopted({ value, label, split }: Example<bigint> & { split: Split }): void {
    requireFewClasses(this.labels.add(label));
    this.splits.add(value, label, split);
  }

  protected override async *storedValues(shards: ShardSet, split: Split): AsyncGenerator<Values> {
    for (const group of shards.split(split).rowGroups) {
      const { values, stride } = (await group.read(['pixels'])).data.children[0] as Data<Uint8>;
      yield values.subarray(0, group.rows * stride);
    }
  }

  protected restored(_: bigint, pixels: Values): Uint8Array {
    return pixels as Uint8Array;
  }

  protected bytesOf(pixels: Uint8Array): number {
    return pixels.length;
  }

  protected columnsOf(rows: Uint8Array[]): Record<string, Data> {
    const type = new FixedSizeBinary(rows[0].length);
    return { pixels: makeData({ type, length: rows.length, data: Buffer.concat(rows) }) };
  }

  protected learn({ label, value }: Example<Uint8Array>, split: Split): void {
    this.classes.add(label, split);
    if (split === 'train') this.scale.add(value);
  }
}

export const IMAGES: Storage<LabelledImage, Example<Uint8Array>, ImageContext> = {
  name: 'images',
  placer: (writer, context) => new ImagePlacer(writer, context),
  valuesOf: ({ source, label, value }, { shape }) => [{ source, label, pixels: value, ...shape }],
  rowOf({ source, label, pixels, ...own }, { shape: { height, width, channels } }) {
    const fits = own.height === height && own.width === width && [1, 3].includes(channels);
    if (!fits || !(pixels instanceof Uint8Array) || pixels.length !== height * width * channels)
      throw new UserError(
        `${source}: each image must be a Uint8Array of ${height} × ${width} × ${channels} pixels, with 1 or 3 channels.`,
      );
    if (typeof label !== 'string' || label === '')
      throw new UserError(`${source}: an image needs a text as its label.`);
    return { source, label, value: new Uint8Array(pixels) };
  },
  contextOf(first) {
    const { height = 1, width = 1, channels = 1 } = first ?? {};
    return { shape: { height, width, channels }, name: 'The stream of images', notes: [] };
  },
};

export const images: BuiltInKind<LabelledImage> = kindWith(IMAGES);
