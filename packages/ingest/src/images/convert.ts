// Reads image files, IDX files and Parquet as labelled pixels, all in one shape.
import { statfsSync } from 'node:fs';
import { type Manifest, UserError } from '@millrace/core';
import { sha256, sum } from '@millrace/core/internal';
import type { Observable } from 'rxjs';
import { convert } from '../conversion/conversion.js';
import { rowsOf } from '../conversion/pipeline.js';
import type { Reader, Survey } from '../conversion/reader.js';
import {
  type ConvertEvent,
  type ConvertOptions,
  DEFAULT_VAL_SHARE,
  type ReaderOptions,
} from '../conversion/request.js';
import { listingOf, listSources, type SourceFile } from '../conversion/sources.js';
import { type BackboneFile, readBackboneFile } from '../embedders/backbone-file.js';
import { type EmbedderOptions, parseEmbedderOptions } from '../embedders/preprocessing.js';
import type { Skipped } from '../skip.js';
import { embedded, openEmbedder, settleBackbone } from './backbone.js';
import { type Catalogue, catalogueOf } from './catalogue.js';
import type { ClassChoices } from './classes-of.js';
import type { ImageShape } from './decode.js';
import { idxName, labelsBeside } from './idx.js';
import { sampleAdmitter, trainingSample } from './scaling-probe.js';
import { type ImageContext, IMAGES, type LabelledImage, requireFewClasses } from './storage.js';
import { type ImageRow, type ImageUnit, readUnits, unitsOf } from './units.js';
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
      const chunks = readUnits(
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
      read: (work) => embedded(readUnits(catalogue, shape, work, options), backbone, work, cluster),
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
  return { ...plain, read: (work) => readUnits(catalogue, shape, work, options) };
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
