// An image's class and split, from the folders that it lies in.
import { basename, resolve, sep } from 'node:path';
import type { Split } from '@millrace/core';
import { endsInSplit, splitInName } from '../conversion/named-splits.js';

export interface Placed {
  readonly label: string;
  readonly split: Split;
}

interface Folder {
  readonly name: string;
  readonly images: string[];
  readonly folders: Map<string, Folder>;
  /** Its images and those below it. */
  total: number;
}

const folderNamed = (part: string): Folder => ({
  name: part.replace(/\.(zip|tar|tar\.(gz|zstd?)|tgz|tzst)$/i, '').normalize(),
  images: [],
  folders: new Map(),
  total: 0,
});

const splitOf = ({ name }: Folder): Split | undefined => splitInName(name);
const holdsImages = ({ images, total }: Folder): boolean => images.length > total / 2;
const allImages = ({ images, folders }: Folder): string[] =>
  images.concat([...folders.values()].flatMap(allImages));

/** Passes through folders that hold just one other. */
function unwrapped(folder: Folder): Folder {
  const [only] = folder.folders.values();
  return folder.folders.size === 1 && !holdsImages(folder) ? unwrapped(only) : folder;
}

/** Competitions ship their test images without classes. */
const isUnlabelled = (folder: Folder): boolean =>
  holdsImages(folder) && (splitOf(folder) !== undefined || /^(images|unknown)$/i.test(folder.name));

/** A `train` that holds images is a class of vehicles, and `train_station` is a class unless another split is there. */
function areSplits(folders: readonly Folder[]): boolean {
  const hasHeldOut = folders.some((each) => (splitOf(each) ?? 'train') !== 'train');
  return folders.some(
    (each) =>
      splitOf(each) === 'train' && !holdsImages(unwrapped(each)) && (hasHeldOut || endsInSplit(each.name)),
  );
}

/** Images beside the folders of classes or splits get no place. */
function* places(top: Folder, split: Split, maySplit: boolean): Generator<[string, Placed]> {
  const folder = unwrapped(top);
  const below = [...folder.folders.values()];
  const inClass = (own: Folder): [string, Placed][] =>
    allImages(own).map((image) => [image, { label: own.name, split }]);
  if (holdsImages(folder)) return yield* inClass(folder);
  if (!maySplit || !areSplits(below)) {
    for (const each of below) yield* inClass(each);
    return;
  }
  for (const each of below) {
    const own = splitOf(each);
    if (own && !isUnlabelled(unwrapped(each))) yield* places(each, own, false);
  }
}

/**
 * Places the images that came from the `inputs` of one split. Each input that is a folder or an archive is a
 * class, holds classes, or holds `train`, `val` and `test` with classes in each. Single files are taken together.
 */
export function placeImages(
  sources: readonly string[],
  inputs: readonly string[],
  split: Split,
): Map<string, Placed> {
  const tops = new Set(inputs.map((input) => resolve(input)));
  const trees = new Map<string, Folder>();
  for (const source of sources) {
    const parts = resolve(source).split(sep).slice(0, -1);
    let top = '';
    parts.reduce((path, part) => (tops.has((path += sep + part)) ? (top = path) : path));
    let folder = trees.get(top) ?? folderNamed('');
    trees.set(top, folder);
    folder.total++;
    for (const part of parts) {
      const next = folder.folders.get(part) ?? folderNamed(part);
      folder.folders.set(part, next);
      (folder = next).total++;
    }
    folder.images.push(source);
  }
  // As a shell expands photos/*, the folders of the splits may each be an input.
  const named = [...trees].map(([top, tree]) => ({ ...tree, name: folderNamed(basename(top)).name }));
  const areInputsSplits = split === 'train' && areSplits(named);
  return new Map(
    [...trees.values()].flatMap((tree, i) => {
      const own = areInputsSplits ? splitOf(named[i]) : undefined;
      if (own && own !== 'train' && isUnlabelled(unwrapped(tree))) return [];
      return [...places(tree, own ?? split, (own ?? split) === 'train')];
    }),
  );
}
