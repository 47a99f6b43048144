// The first pass of a conversion of images: each one's class and split, and the shapes of a sample of them.
import { basename, resolve } from 'node:path';
import { type Manifest, type Split, UserError } from '@millrace/core';
import { splitsByName } from '../conversion/named-splits.js';
import type { SourceFile } from '../conversion/sources.js';
import { chunksOf } from '../inputs/items.js';
import { streamsOf } from '../inputs/streams.js';
import type { Skipped } from '../skip.js';
import { type ClassChoices, classesOf } from './classes-of.js';
import { type ImageShape, isImageName } from './decode.js';
import type { Placed } from './folders.js';
import { idxName, idxShape, readIdx } from './idx.js';
import { isLabelTableName } from './label-tables.js';
import { isParquetName, openParquetImages, type ParquetImages } from './parquet-images.js';
import { ShapeSample } from './shape-sample.js';

export interface IdxSet {
  readonly split: Split;
  readonly labels: Uint8Array;
}

const CIFAR_NAME = /^(data_batch_\d|test_batch)(\.bin)?$/;

export interface ParquetSet {
  readonly split: Split;
  readonly input: SourceFile;
  readonly file: ParquetImages;
  readonly labelColumn: string;
}

export interface Catalogue {
  /** By source. */
  readonly images: Map<string, Placed>;
  readonly idx: Map<string, IdxSet>;
  /** The image files and IDX files in each input file. */
  readonly holders: ReadonlyMap<SourceFile, string[]>;
  readonly parquet: ParquetSet[];
  readonly shapes: ImageShape[];
  readonly notes: readonly string[];
}

interface IdxPair {
  split: Split;
  isTest: boolean;
  images?: string;
  labels?: string;
}

async function readIdxPairs(
  pairs: readonly IdxPair[],
  files: readonly SourceFile[],
  shapes: ImageShape[],
): Promise<Catalogue['idx']> {
  const wanted = new Set(pairs.flatMap(({ images, labels }) => [images, labels]));
  const found = new Map<string | undefined, { count: number; labels: Buffer[] }>();
  for await (const { source, bytes } of streamsOf(files)) {
    if (!wanted.delete(source)) continue;
    const [isImages, labels] = [idxName(source)?.part === 'images', [] as Buffer[]];
    for await (const piece of readIdx(source, bytes)) {
      found.set(source, { count: piece.axes[0], labels });
      if (isImages) {
        shapes.push(idxShape(source, piece.axes));
        break;
      }
      if (piece.axes.length > 1)
        throw new UserError(`${source} holds an array of [${piece.axes.join(', ')}], not a list of labels.`);
      labels.push(piece.bytes);
    }
  }
  const hasTraining = pairs.some(({ split, isTest }) => split === 'train' && !isTest);
  return new Map(
    pairs.map(({ images, labels, split, isTest }) => {
      const [ofImages, ofLabels] = [found.get(images), found.get(labels)];
      if (!images || !ofImages || !ofLabels) {
        const lacking = images ? 'labels' : 'images';
        throw new UserError(
          `${images ?? labels} has no IDX file of ${lacking} beside it. Its name must be the same up to "${lacking}".`,
        );
      }
      if (ofImages.count !== ofLabels.count)
        throw new UserError(
          `${images} has ${ofImages.count} images, but ${labels} has ${ofLabels.count} labels.`,
        );
      return [
        images,
        {
          split: split === 'train' && isTest && hasTraining ? 'test' : split,
          labels: Buffer.concat(ofLabels.labels),
        },
      ];
    }),
  );
}

function parquetSets(
  found: readonly Omit<ParquetSet, 'labelColumn'>[],
  { label }: ClassChoices,
): ParquetSet[] {
  const training = found.filter(({ split }) => split === 'train');
  const named = splitsByName(training.map(({ file }) => file.path));
  return found.map((set) => ({
    ...set,
    split: named[training.indexOf(set)] ?? set.split,
    labelColumn: set.file.labelColumn(label),
  }));
}

/** For a file that may hold images in a form that is not read. */
function adviceOn(source: string, file: SourceFile): string | undefined {
  if (CIFAR_NAME.test(basename(source)))
    return `${source} is in CIFAR's own format, which is not read. Use the data set's Parquet or PNG files.`;
  if (/\.np[yz]$/i.test(source))
    return `${source} is a NumPy array, which is not read as images. Save them as PNG files.`;
  if (!isParquetName(source)) return undefined;
  return source === file.path
    ? `${source} has no column of image files' bytes.`
    : `${source}: Parquet cannot be read inside an archive. Unpack it first.`;
}

/** `files` has the held-out ones first, and they stay held out if the training inputs cover them too. */
export async function* catalogueOf(
  files: readonly SourceFile[],
  inputs: Manifest['inputs'],
  { needsShapes, ...choices }: ClassChoices & { readonly needsShapes: boolean },
  skip: (skipped: Skipped) => void,
): AsyncGenerator<void, Catalogue> {
  const [images, tables] = [new Map<string, Split>(), new Map<string, Split>()];
  const [seen, pairs] = [new Set<string>(), new Map<string, IdxPair>()];
  const [idxFiles, tableFiles] = [new Set<SourceFile>(), new Set<SourceFile>()];
  const parquet: Omit<ParquetSet, 'labelColumn'>[] = [];
  const sample = needsShapes ? new ShapeSample() : undefined;
  const holders = new Map<SourceFile, string[]>();
  let advice: string | undefined;
  for await (const chunk of chunksOf(files)) {
    for (const { item, file } of chunk) {
      const { source } = item;
      if (seen.has(resolve(source))) continue;
      seen.add(resolve(source));
      const idx = idxName(source);
      const inParquet = isParquetName(source) && source === file.path && (await openParquetImages(source));
      if ((idx || isImageName(source)) && !holders.get(file)?.push(source)) holders.set(file, [source]);
      if (idx) {
        const pair = pairs.get(idx.pair) ?? { split: file.split, isTest: idx.isTest };
        pair[idx.part] ??= source;
        pairs.set(idx.pair, pair);
        idxFiles.add(file);
      } else if (isImageName(source)) {
        images.set(source, file.split);
        await sample?.add(item);
      } else if (inParquet) {
        parquet.push({ input: file, file: inParquet, split: file.split });
        for await (const rows of sample ? inParquet.read() : []) {
          for (const row of rows) await sample?.add(row.item);
          yield;
        }
      } else if (isLabelTableName(source)) {
        tables.set(source, file.split);
        tableFiles.add(file);
      } else {
        advice ??= adviceOn(source, file);
        skip(
          'reason' in item ? item : { source, reason: 'ignored', detail: 'its name is not that of an image' },
        );
      }
    }
    yield;
  }
  if (advice && images.size + pairs.size + parquet.length === 0) throw new UserError(advice);
  const classes = await classesOf({ images, tables, tableFiles: [...tableFiles] }, inputs, choices);
  const detail =
    classes.tables.length > 0 ? 'no table gives its class' : 'it is not in the folder of a class';
  for (const source of images.keys())
    if (!classes.placed.has(source)) skip({ source, reason: 'unlabelled', detail });
  for (const source of tables.keys())
    if (!classes.tables.includes(source))
      skip({ source, reason: 'ignored', detail: 'the classes are not taken from it' });
  const shapes = sample?.shapes ?? [];
  const sets = parquetSets(parquet, choices);
  const columns = sets.map(
    ({ file, labelColumn }) =>
      `The Parquet images are in "${file.imageColumn}", and their classes in "${labelColumn}".`,
  );
  return {
    images: classes.placed,
    idx: await readIdxPairs([...pairs.values()], [...idxFiles], shapes),
    holders,
    parquet: sets,
    shapes,
    notes: [...classes.notes, ...new Set(columns)],
  };
}
