// Reads image files, IDX files and Parquet as labelled pixels, all in one shape.
import { statfsSync } from 'node:fs';
import { crc32 } from 'node:zlib';
import { type Manifest, type Split, UserError } from '@millrace/core';
import { sha256, sum } from '@millrace/core/internal';
import type { Observable } from 'rxjs';
import { convert } from '../conversion/conversion.js';
import { rowsOf } from '../conversion/pipeline.js';
import type { Chunk, Entry, Position, Reader, Survey, Work } from '../conversion/reader.js';
import {
  type ConvertEvent,
  type ConvertOptions,
  DEFAULT_VAL_SHARE,
  type ReaderOptions,
} from '../conversion/request.js';
import { keyWith, listingOf, listSources, type SourceFile } from '../conversion/sources.js';
import { type BackboneFile, readBackboneFile } from '../embedders/backbone-file.js';
import { type EmbedderOptions, parseEmbedderOptions } from '../embedders/preprocessing.js';
import type { Example } from '../examples/gathered-examples.js';
import type { Item } from '../inputs/item.js';
import { chunksOf } from '../inputs/items.js';
import { streamsOf } from '../inputs/streams.js';
import type { Skipped } from '../skip.js';
import { embedded, openEmbedder, settleBackbone } from './backbone.js';
import { type Catalogue, catalogueOf, type ParquetSet } from './catalogue.js';
import type { ClassChoices } from './classes-of.js';
import type { ImageShape } from './decode.js';
import type { Placed } from './folders.js';
import { idxName, labelsBeside } from './idx.js';
import { decodedItems, idxPictures } from './pictures.js';
import { sampleAdmitter, trainingSample } from './scaling-probe.js';
import { type ImageContext, IMAGES, type LabelledImage, requireFewClasses } from './storage.js';
import { IMAGE_VECTORS } from './vector-storage.js';

/** The default network's cost grows with the pixels, and it gains little from more. */
const DEFAULT_LONGEST_SIDE = 64;
const MAX_SIDE = 512;

interface ImageChoices extends ClassChoices {
  /** Unless given: that of the median image, scaled down to 64 pixels on its longer side. */
  readonly size?: Pick<ImageShape, 'height' | 'width'>;
  /** Unless given: 1 if a sample of the images is all grey, and else 3. */
  readonly channels?: ImageShape['channels'];
}

export interface ReadImagesOptions extends ReaderOptions, ImageChoices {}
export interface ConvertImagesOptions extends ConvertOptions, ImageChoices {
  /** A frozen network, whose vector for each image is stored in place of the pixels. `size` is then its input's. */
  readonly backbone?: Omit<EmbedderOptions, 'size'>;
}

type ImageOptions = ReadImagesOptions & Partial<ConvertImagesOptions>;
type ImageSurvey = Survey<ImageRow, ImageContext, ImageUnit>;

interface GivenBackbone {
  readonly options: EmbedderOptions;
  readonly file: BackboneFile;
}

type ImageRow = Example<Uint8Array>;

/** The images of one file that are read in one way. */
type ImageUnit = SourceFile & ({ images: string[] } | { idx: string[] } | { parquet: ParquetSet });

function chooseShape(shapes: readonly ImageShape[], { size, channels }: ImageChoices): ImageShape {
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

/** How many images there are, and whether any are held out for validation already. */
function census({ images, idx, parquet }: Catalogue): { total: number; hasVal: boolean } {
  const sets = [...idx.values(), ...parquet];
  return {
    total: images.size + sum(sets.map((set) => ('labels' in set ? set.labels.length : set.file.rows))),
    hasVal: [...images.values(), ...sets].some(({ split }) => split === 'val'),
  };
}

/** Of the disk that holds the folder. */
function freeBytes(folder: string): number {
  const { bavail, bsize, blocks } = statfsSync(folder);
  // Some network file systems report nothing.
  return blocks > 0 ? bavail * bsize : Infinity;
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

function unitsOf({ holders, images, idx, parquet }: Catalogue): ImageUnit[] {
  const units: ImageUnit[] = [];
  for (const [file, sources] of holders) {
    const [pictures, sets] = [images, idx].map((known) => sources.filter((source) => known.has(source)));
    if (pictures.length > 0)
      units.push({
        ...file,
        images: pictures,
        key: keyWith(
          file,
          pictures.map((source) => [source, images.get(source)]),
        ),
      });
    const decided = sets.map((source) => [
      source,
      idx.get(source)?.split,
      crc32(idx.get(source)?.labels ?? ''),
    ]);
    if (sets.length > 0) units.push({ ...file, idx: sets, key: keyWith(file, decided) });
  }
  for (const set of parquet)
    units.push({ ...set.input, parquet: set, key: keyWith(set.input, [set.input.path, set.split]) });
  return units;
}

/** `admits` may pass over images before they are decoded. */
async function* read(
  catalogue: Catalogue,
  shape: ImageShape,
  { pending, firstIndexOf }: Pick<Work<ImageUnit>, 'pending' | 'firstIndexOf'>,
  { cluster }: ReaderOptions,
  admits: (label: string, split: Split) => boolean = () => true,
): AsyncGenerator<Chunk<ImageRow>> {
  const units = [...pending];
  /** Of the items that are being decoded, in order. */
  const places: (Position & Partial<Placed> & { share?: number })[] = [];
  async function* items(): AsyncGenerator<Item[]> {
    let [wanted, holder] = [new Set<string>(), undefined as ImageUnit | undefined];
    for await (const chunk of chunksOf(units.filter((unit) => 'images' in unit))) {
      yield chunk.flatMap(({ file: unit, index = 0, item }) => {
        if (unit !== holder) [wanted, holder] = [new Set(unit.images), unit];
        if (!wanted.delete(item.source) || index < firstIndexOf(unit)) return [];
        const { label, split } = catalogue.images.get(item.source) as Placed;
        if (!admits(label, split)) return [];
        places.push({ unit, index, share: unit.bytes / unit.images.length, label, split });
        return item;
      });
    }
    for (const unit of units.filter((each) => 'parquet' in each)) {
      const { file, split, labelColumn } = unit.parquet;
      let index = -1;
      for await (const rows of file.read(labelColumn)) {
        yield rows.flatMap(({ item, label }): Item | never[] => {
          if (++index < firstIndexOf(unit) || (label !== undefined && !admits(label, split))) return [];
          places.push({ unit, index, share: unit.bytes / file.rows, label, split });
          return label === undefined
            ? { source: item.source, reason: 'unlabelled', detail: 'it has no class' }
            : item;
        });
      }
    }
  }
  let bytes = 0;
  for await (const some of decodedItems(items(), shape, cluster)) {
    const entries = places
      .splice(0, some.length)
      .map(({ unit, index, share = 0, label = '', split = 'train' }, i): Entry<ImageRow> => {
        const picture = some[i];
        bytes += share;
        if ('reason' in picture) return { unit, index, skipped: picture };
        return { unit, index, split, row: { source: picture.source, label, value: picture.pixels } };
      });
    yield { entries, progress: { bytes } };
  }
  for (const unit of units.filter((each) => 'idx' in each)) {
    const wanted = new Set(unit.idx);
    let first = 0;
    for await (const stream of streamsOf([unit])) {
      const set = wanted.delete(stream.source) && catalogue.idx.get(stream.source);
      if (!set) continue;
      const isWanted = (record: number): boolean => admits(String(set.labels[record]), set.split);
      for await (const some of idxPictures(stream.source, stream.bytes, shape, isWanted)) {
        const entries = some.map(({ source, pixels, record }) => {
          const row = { source, label: String(set.labels[record]), value: pixels };
          return { unit, index: first + record, split: set.split, row };
        });
        yield { entries, progress: { bytes: bytes + stream.reached() } };
      }
      first += set.labels.length;
    }
    bytes += unit.bytes;
  }
}

/** The survey's rest, for images that go through a backbone. */
async function* throughBackbone(
  catalogue: Catalogue,
  plain: Omit<ImageSurvey, 'read'> & { readonly units: ImageUnit[] },
  { options: given, file }: GivenBackbone,
  options: ImageOptions,
): AsyncGenerator<unknown, ImageSurvey> {
  const embedder = await openEmbedder(given, file, options.threads);
  let survey: ImageSurvey | undefined;
  try {
    const shape = { height: embedder.input.height, width: embedder.input.width, channels: 3 } as const;
    const { valShare = DEFAULT_VAL_SHARE, seed = 0, val = [], cluster } = options;
    const classes = new Set(Array.from(catalogue.images.values(), ({ label }) => label)).size;
    const backbone = yield* settleBackbone(embedder, given, file, () => {
      const [all, admits] = [
        { pending: plain.units, firstIndexOf: () => 0 },
        sampleAdmitter(classes || Infinity),
      ];
      const chunks = read(
        catalogue,
        shape,
        all,
        options,
        (label, split) => split === 'train' && admits(label),
      );
      return trainingSample(chunks, { val_share: plain.hasVal || val.length > 0 ? 0 : valShare, seed });
    });
    const { encoding, notes, worker } = backbone;
    return (survey = {
      ...plain,
      context: {
        ...plain.context,
        shape,
        notes: [...notes, ...catalogue.notes],
        backbone: { encoding, bytes: file.bytes },
      },
      decided: [shape, encoding],
      read: (work) => embedded(read(catalogue, shape, work, options), backbone, work, cluster),
      close: worker.close,
    });
  } finally {
    if (!survey) await embedder.release();
  }
}

async function* survey(
  files: readonly SourceFile[],
  inputs: Manifest['inputs'],
  options: ImageOptions,
  backbone?: GivenBackbone,
): AsyncGenerator<unknown, ImageSurvey> {
  const skipped: Skipped[] = [];
  const needsShapes = !backbone && (!options.size || !options.channels);
  const catalogue = yield* catalogueOf(files, inputs, { ...options, needsShapes }, (skip) =>
    skipped.push(skip),
  );
  const shape = chooseShape(catalogue.shapes, options);
  const { total, hasVal } = census(catalogue);
  requireFewClasses(new Set(Array.from(catalogue.images.values(), ({ label }) => label)));
  const plain = {
    context: { shape, name: inputs.train.join(', '), notes: catalogue.notes },
    units: unitsOf(catalogue),
    decided: shape,
    hasVal,
    skipped,
  };
  if (backbone) return yield* throughBackbone(catalogue, plain, backbone, options);
  if (options.out !== undefined) requireRoom(total, shape, options.out);
  return { ...plain, read: (work) => read(catalogue, shape, work, options) };
}

async function backboneOf({ backbone, size, channels }: ImageOptions): Promise<GivenBackbone | undefined> {
  if (!backbone) return undefined;
  if (channels) throw new UserError('A backbone has its own channels. Leave out --channels.');
  const given = { ...backbone, size: size && [size.width, size.height] };
  const options = parseEmbedderOptions(given, (key) => (key === 'size' ? '--size' : `backbone.${key}`));
  return { options, file: await readBackboneFile(options) };
}

const imageReader: Reader<ImageRow, ImageContext, ImageOptions> = async (inputs, options) => {
  const { size, channels, label, classFolders } = options;
  if (classFolders && label !== undefined) throw new UserError('Give --label or --class-folders, not both.');
  const backbone = await backboneOf(options);
  if (
    size &&
    !backbone &&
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
  const { train, val, test } = inputs;
  const listed = await listSources(
    { train: withLabels(train), val: withLabels(val), test: withLabels(test) },
    options,
  );
  return {
    ...listingOf(inputs, listed),
    settings: {
      size,
      channels,
      label,
      class_folders: classFolders,
      ...(backbone && { backbone: { ...backbone.options, model: sha256(backbone.file.bytes) } }),
    },
    survey: () => survey(listed, inputs, options, backbone),
  };
};

/** Images in a folder for each class or listed in a table, IDX files with their labels, or Parquet. */
export function readImages(
  inputs: readonly string[],
  options: ReadImagesOptions = {},
): Observable<LabelledImage> {
  return rowsOf(IMAGES, imageReader, inputs, options);
}

export function convertImages(options: ConvertImagesOptions): Observable<ConvertEvent> {
  return convert(options.backbone ? IMAGE_VECTORS : IMAGES, imageReader, options);
}
