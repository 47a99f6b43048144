// The first pass of a conversion of images: each one's class and split, and the shapes of a sample of them.
import { resolve } from 'node:path';
import { type Manifest, type Split, UserError } from '@millrace/core';
import { SPLITS } from '@millrace/core/internal';
import type { SourceFile } from '../conversion/sources.js';
import { orSkipped } from '../inputs/item.js';
import { chunksOf } from '../inputs/items.js';
import { streamsOf } from '../inputs/streams.js';
import type { Skipped } from '../skip.js';
import { type ImageShape, isImageName, shapeOfImage } from './decode.js';
import { type Placed, placeImages } from './folders.js';
import { idxName, idxShape, readIdx } from './idx.js';

/** The first images are all looked at, and later ones ever more rarely. */
const SAMPLE_DENSITY = 32;

export interface IdxSet {
  readonly split: Split;
  readonly labels: Uint8Array;
}

export interface Catalogue {
  /** By source. */
  readonly images: Map<string, Placed>;
  readonly idx: Map<string, IdxSet>;
  /** The files that hold the IDX sets. */
  readonly idxFiles: SourceFile[];
  readonly shapes: ImageShape[];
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

/** `files` has the held-out ones first, and they stay held out if the training inputs cover them too. */
export async function* catalogueOf(
  files: readonly SourceFile[],
  inputs: Manifest['inputs'],
  skip: (skipped: Skipped) => void,
): AsyncGenerator<{ items: number; bytes: number }, Catalogue> {
  const sources: Record<Split, string[]> = { train: [], val: [], test: [] };
  const [seen, pairs, idxFiles] = [new Set<string>(), new Map<string, IdxPair>(), new Set<SourceFile>()];
  const shapes: ImageShape[] = [];
  let count = 0;
  for await (const chunk of chunksOf(files)) {
    for (const { item, file } of chunk) {
      const { source } = item;
      if (seen.has(resolve(source))) continue;
      seen.add(resolve(source));
      const idx = idxName(source);
      if (idx) {
        const pair = pairs.get(idx.pair) ?? { split: file.split, isTest: idx.isTest };
        pair[idx.part] ??= source;
        pairs.set(idx.pair, pair);
        idxFiles.add(file);
      } else if (isImageName(source)) {
        sources[file.split].push(source);
        const shape =
          ++count % Math.ceil(count / SAMPLE_DENSITY) === 0 && (await orSkipped(item, shapeOfImage));
        if (shape && !('reason' in shape)) shapes.push(shape);
      } else {
        skip(
          'reason' in item ? item : { source, reason: 'ignored', detail: 'its name is not that of an image' },
        );
      }
    }
    yield { items: 0, bytes: 0 };
  }
  const images = new Map(SPLITS.flatMap((split) => [...placeImages(sources[split], inputs[split], split)]));
  for (const source of Object.values(sources).flat())
    if (!images.has(source))
      skip({ source, reason: 'unlabelled', detail: 'it is not in the folder of a class' });
  return {
    images,
    idx: await readIdxPairs([...pairs.values()], [...idxFiles], shapes),
    idxFiles: [...idxFiles],
    shapes,
  };
}
