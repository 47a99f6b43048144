// Image files, IDX files and Parquet to shards of bytes, all in one shape.
import { fromPull, UserError } from '@millrace/core';
import { type ImageEncoding, sha256, sum } from '@millrace/core/internal';
import { FixedSizeBinary, makeData } from 'apache-arrow';
import type { Observable } from 'rxjs';
import type { Crew } from '../conversion/crew.js';
import { type ConvertEvent, type ConvertOptions, inputsOf } from '../conversion/request.js';
import { listSources, type SourceFile } from '../conversion/sources.js';
import { type ShardWriter, writeShardSet } from '../conversion/shard-writer.js';
import { ClassTally, MAX_CLASSES, splitSettings } from '../examples/classes.js';
import { ExampleWriter } from '../examples/example-writer.js';
import { GatheredExamples, type PlacedExample } from '../examples/gathered-examples.js';
import { freeBytes } from '../examples/spill.js';
import { keyOf } from '../fingerprint.js';
import type { Item } from '../inputs/item.js';
import { streamsOf } from '../inputs/streams.js';
import type { Skipped } from '../skip.js';
import { type Catalogue, catalogueOf } from './catalogue.js';
import type { ClassChoices } from './classes-of.js';
import type { ImageShape } from './decode.js';
import type { Placed } from './folders.js';
import { idxName, labelsBeside } from './idx.js';
import { decodedItems, idxPictures, itemsOf, type Picture } from './pictures.js';

/** The default network's cost grows with the pixels, and it gains little from more. */
const DEFAULT_LONGEST_SIDE = 64;
const MAX_SIDE = 512;

export interface ConvertImagesOptions extends ConvertOptions, ClassChoices {
  /** Unless given: that of the median image, scaled down to 64 pixels on its longer side. */
  readonly size?: Pick<ImageShape, 'height' | 'width'>;
  /** Unless given: 1 if a sample of the images is all grey, and else 3. */
  readonly channels?: ImageShape['channels'];
}

function chooseShape(shapes: readonly ImageShape[], { size, channels }: ConvertImagesOptions): ImageShape {
  const median = (side: 'height' | 'width'): number =>
    shapes
      .map((shape) => shape[side])
      .sort((a, b) => a - b)
      .at(shapes.length >> 1) ?? DEFAULT_LONGEST_SIDE;
  const scale = Math.min(1, DEFAULT_LONGEST_SIDE / Math.max(median('height'), median('width')));
  const [height, width] = (['height', 'width'] as const).map(
    (side) => size?.[side] ?? Math.max(1, Math.round(median(side) * scale)),
  );
  return { height, width, channels: channels ?? (shapes.every((shape) => shape.channels === 1) ? 1 : 3) };
}

/** How often each byte occurs in each channel. */
class Histogram {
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

/** How many images there are, and whether any are held out for validation already. */
function census({ images, idx, parquet }: Catalogue): { total: number; hasVal: boolean } {
  const sets = [...idx.values(), ...parquet];
  return {
    total: images.size + sum(sets.map((set) => ('labels' in set ? set.labels.length : set.file.rows))),
    hasVal: [...images.values(), ...sets].some(({ split }) => split === 'val'),
  };
}

function requireFewClasses(names: ReadonlySet<string>): void {
  if (names.size > MAX_CLASSES)
    throw new UserError(`The images have more than the limit of ${MAX_CLASSES} classes.`);
}

/** Before any is decoded. */
export function requireRoom(count: number, { height, width, channels }: ImageShape, out: string): void {
  const [needed, free] = [count * height * width * channels, freeBytes(out)].map((bytes) => bytes / 1e9);
  if (needed <= free) return;
  throw new UserError(
    `${count} images at ${width}x${height} need ${needed.toFixed(1)} GB while they are converted, and the disk of ${out} has ${free.toFixed(1)} GB free. ` +
      'Give a smaller --size, or another --out.',
  );
}

/** The images, decoded, with the splits of their inputs. */
async function* examplesOf(
  files: readonly SourceFile[],
  { images, idx, idxFiles, parquet }: Catalogue,
  shape: ImageShape,
  { crew, skip }: { readonly crew?: Crew; readonly skip: (skipped: Skipped) => void },
): AsyncGenerator<PlacedExample<Uint8Array>[]> {
  const pending = new Set(images.keys());
  async function* items(): AsyncGenerator<Item[]> {
    if (pending.size > 0) yield* itemsOf(files, ({ source }) => pending.delete(source));
    for (const { file, split, labelColumn } of parquet) {
      for await (const rows of file.read(labelColumn)) {
        for (const { item, label } of rows)
          if (label !== undefined) images.set(item.source, { label, split });
        yield rows.map(({ item, label }): Item =>
          label === undefined
            ? { source: item.source, reason: 'unlabelled', detail: 'it has no class' }
            : item,
        );
      }
    }
  }
  const example = ({ source, pixels }: Picture, place: Placed): PlacedExample<Uint8Array> => ({
    source,
    value: pixels,
    ...place,
  });
  for await (const some of decodedItems(items(), shape, crew)) {
    const examples: PlacedExample<Uint8Array>[] = [];
    for (const picture of some) {
      if ('reason' in picture) skip(picture);
      else examples.push(example(picture, images.get(picture.source) as Placed));
      images.delete(picture.source);
    }
    yield examples;
  }
  for await (const { source, bytes } of streamsOf(idxFiles)) {
    const set = idx.get(source);
    if (!set) continue;
    idx.delete(source);
    let index = 0;
    for await (const some of idxPictures(source, bytes, shape))
      yield some.map((picture) => example(picture, { label: String(set.labels[index++]), split: set.split }));
  }
}

async function* fill(
  writer: ShardWriter,
  files: readonly SourceFile[],
  options: ConvertImagesOptions,
): AsyncGenerator<{ items: number; bytes: number }> {
  const skip = (skipped: Skipped): void => writer.skip(skipped);
  const needsShapes = !options.size || !options.channels;
  const catalogue = yield* catalogueOf(files, inputsOf(options), { ...options, needsShapes }, skip);
  const shape = chooseShape(catalogue.shapes, options);
  const size = shape.height * shape.width * shape.channels;
  const { total, hasVal } = census(catalogue);
  const classes = new Set(Array.from(catalogue.images.values(), ({ label }) => label));
  requireFewClasses(classes);
  requireRoom(total, shape, options.out);
  const [tally, histogram] = [new ClassTally(), new Histogram(shape.channels)];
  const shards = new ExampleWriter<Uint8Array>(writer, (rows) => ({
    pixels: makeData({ type: new FixedSizeBinary(size), length: rows.length, data: Buffer.concat(rows) }),
  }));
  const totalBytes = sum(files.map(({ bytes }) => bytes));
  const shares = { ...splitSettings(options), ...(hasVal && { val_share: 0 }) };
  const gathered = new GatheredExamples<Uint8Array>(options.out, shares, keyOf);
  const progress = (): { items: number; bytes: number } => ({
    items: gathered.count,
    bytes: (totalBytes * gathered.count) / total,
  });
  try {
    for await (const examples of examplesOf(files, catalogue, shape, { crew: options.crew, skip })) {
      for (const { label } of examples) classes.add(label);
      requireFewClasses(classes);
      gathered.add(examples);
      yield progress();
    }
    for (const examples of gathered.placed(skip)) {
      for (const example of examples) {
        const { label, value, split } = example;
        tally.add(label, split);
        if (split === 'train') histogram.add(value);
        shards.add(split, example, size);
        if (shards.isFull) await shards.flush();
      }
      yield progress();
    }
  } finally {
    gathered.close();
  }
  await shards.flush(true);
  // The writer then says what was skipped.
  if (gathered.count === 0) return;
  const { notes, ...labels } = tally.finish(
    (found) =>
      `${options.inputs.join(', ')} has ${found}, and a classifier needs two. Put each class's images in a folder of its own, or add a CSV file of their names and classes.`,
  );
  const described = `The images are stored at ${shape.width}x${shape.height}, in ${shape.channels === 1 ? 'grey' : 'colour'}.`;
  writer.about = {
    encoding: { kind: 'images', ...labels, ...shape, ...histogram.scaling() },
    notes: [described, ...catalogue.notes, ...notes],
  };
}

/** Images in a folder for each class or listed in a table, IDX files with their labels, or Parquet. */
export function convertImages(options: ConvertImagesOptions): Observable<ConvertEvent> {
  return fromPull(async function* () {
    const { size, channels, label, classFolders } = options;
    if (classFolders && label !== undefined)
      throw new UserError('Give --label or --class-folders, not both.');
    if (
      size &&
      ![size.height, size.width].every((side) => Number.isInteger(side) && side >= 1 && side <= MAX_SIDE)
    )
      throw new UserError(
        `--size ${size.width}x${size.height}: each side must be from 1 to ${MAX_SIDE} pixels.`,
      );
    // Naming an IDX file of images is enough.
    const withLabels = (inputs: string[]): string[] =>
      inputs.flatMap((input) =>
        [input, (idxName(input)?.part === 'images' && labelsBeside(input)) || []].flat(),
      );
    const { train, val, test } = inputsOf(options);
    const files = await listSources(
      { train: withLabels(train), val: withLabels(val), test: withLabels(test) },
      options,
    );
    // The same files can mean other classes when other folders are named.
    const settings = {
      size,
      channels,
      label,
      class_folders: classFolders,
      ...splitSettings(options),
      folders: sha256([train, val, test].join('\n')).slice(0, 12),
    };
    yield* writeShardSet({ kind: 'images', options, files, settings }, (writer) =>
      fill(writer, files, options),
    );
  });
}
