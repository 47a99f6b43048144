// Class folders and IDX files to shards of bytes, all in one shape.
import { fromPull, type Split, UserError } from '@millrace/core';
import { type ImageEncoding, sha256, SPLITS, sum } from '@millrace/core/internal';
import { FixedSizeBinary, makeData } from 'apache-arrow';
import type { Observable } from 'rxjs';
import { type ConvertEvent, type ConvertOptions, inputsOf } from '../conversion/request.js';
import { listSources, type SourceFile } from '../conversion/sources.js';
import { type ShardWriter, writeShardSet } from '../conversion/shard-writer.js';
import {
  ClassTally,
  countOne,
  type Counts,
  MAX_CLASSES,
  splitSettings,
  stratifiedSplit,
} from '../examples/classes.js';
import { ExampleWriter } from '../examples/example-writer.js';
import { keyOf } from '../fingerprint.js';
import { streamsOf } from '../inputs/streams.js';
import { KeySet } from '../key-set.js';
import { type Catalogue, catalogueOf } from './catalogue.js';
import type { ImageShape } from './decode.js';
import type { Placed } from './folders.js';
import { idxName, labelsBeside } from './idx.js';
import { decodedFiles, idxPictures, type Picture } from './pictures.js';

/** The default network's cost grows with the pixels, and it gains little from more. */
const DEFAULT_LONGEST_SIDE = 64;
const MAX_SIDE = 512;

export interface ConvertImagesOptions extends ConvertOptions {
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

/** The training examples of each class, and whether any are held out for validation already. */
function census({ images, idx }: Catalogue): { counts: Counts; total: number; hasVal: boolean } {
  const [counts, splits] = [new Map<string, number>(), new Set<Split>()];
  let total = 0;
  function count({ label, split }: Placed): void {
    total++;
    splits.add(split);
    if (split === 'train') countOne(counts, label);
  }
  images.forEach(count);
  for (const { split, labels } of idx.values())
    for (const label of labels) count({ label: String(label), split });
  if (counts.size > MAX_CLASSES)
    throw new UserError(`There are ${counts.size} class folders, and the limit is ${MAX_CLASSES}.`);
  return { counts, total, hasVal: splits.has('val') };
}

async function* fill(
  writer: ShardWriter,
  files: readonly SourceFile[],
  options: ConvertImagesOptions,
): AsyncGenerator<{ items: number; bytes: number }> {
  const catalogue = yield* catalogueOf(files, inputsOf(options), (skipped) => writer.skip(skipped));
  const { images, idx, idxFiles } = catalogue;
  const shape = chooseShape(catalogue.shapes, options);
  const size = shape.height * shape.width * shape.channels;
  const { counts, total, hasVal } = census(catalogue);
  const splitOf = stratifiedSplit(counts, { ...splitSettings(options), ...(hasVal && { val_share: 0 }) });
  const [tally, histogram] = [new ClassTally(), new Histogram(shape.channels)];
  const examples = new ExampleWriter<Uint8Array>(writer, (rows) => ({
    pixels: makeData({ type: new FixedSizeBinary(size), length: rows.length, data: Buffer.concat(rows) }),
  }));
  const totalBytes = sum(files.map(({ bytes }) => bytes));
  let items = 0;
  const progress = (): { items: number; bytes: number } => ({ items, bytes: (totalBytes * items) / total });
  const seen = { train: new KeySet(), val: new KeySet(), test: new KeySet() };
  async function add(
    { source, pixels }: Picture,
    { label, split: given }: Placed,
    key?: bigint,
  ): Promise<void> {
    const split = given === 'train' ? splitOf(label) : given;
    items++;
    const taken = key && SPLITS.find((other) => other !== split && seen[other].has(key));
    if (taken)
      return writer.skip({
        source,
        reason: 'duplicate',
        detail: `the same picture is in the ${taken} split`,
      });
    if (key) seen[split].add(key);
    tally.add(label, split);
    if (split === 'train') histogram.add(pixels);
    examples.add(split, { source, label, value: pixels }, size);
    if (examples.isFull) await examples.flush();
  }

  const pending = new Set(images.keys());
  for await (const some of decodedFiles(
    pending.size > 0 ? files : [],
    shape,
    ({ source }) => pending.delete(source),
    options.crew,
  )) {
    for (const picture of some) {
      if ('reason' in picture) writer.skip(picture);
      else await add(picture, images.get(picture.source) as Placed, keyOf(picture.pixels));
    }
    yield progress();
  }
  for await (const { source, bytes } of streamsOf(idxFiles)) {
    const set = idx.get(source);
    if (!set) continue;
    idx.delete(source);
    let index = 0;
    for await (const some of idxPictures(source, bytes, shape)) {
      for (const picture of some)
        await add(picture, { label: String(set.labels[index++]), split: set.split });
      yield progress();
    }
  }
  await examples.flush(true);
  // The writer then says what was skipped.
  if (items === 0) return;
  const { notes, ...labels } = tally.finish(
    (found) =>
      `${options.inputs.join(', ')} has ${found}, and a classifier needs two. Put each class's images in a folder of its own.`,
  );
  const described = `The images are stored at ${shape.width}x${shape.height}, in ${shape.channels === 1 ? 'grey' : 'colour'}.`;
  writer.about = {
    encoding: { kind: 'images', ...labels, ...shape, ...histogram.scaling() },
    notes: [described, ...notes],
  };
}

/** Images in a folder for each class, or IDX files with their labels. */
export function convertImages(options: ConvertImagesOptions): Observable<ConvertEvent> {
  return fromPull(async function* () {
    const { size, channels } = options;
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
      options.out,
    );
    // The same files can mean other classes when other folders are named.
    const settings = {
      size,
      channels,
      ...splitSettings(options),
      folders: sha256([train, val, test].join('\n')).slice(0, 12),
    };
    yield* writeShardSet({ kind: 'images', options, files, settings }, (writer) =>
      fill(writer, files, options),
    );
  });
}
