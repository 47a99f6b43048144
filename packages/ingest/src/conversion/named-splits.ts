// Training inputs whose own names say that they are held out, such as test.csv beside train.csv.
import { resolve, sep } from 'node:path';
import type { Split } from '@millrace/core';
import { streamsOf } from '../inputs/streams.js';
import type { SourceFile } from './sources.js';

/** Words are told apart by anything but letters, as in `val_source2.npy`. */
const SPLIT_WORD =
  /(?<!\p{L})(?:(?<train>train(?:ing)?)|(?<test>test(?:ing)?)|val(?:id(?:ation)?)?|dev)(?:set|data|images)?(?!\p{L})/giu;

/** The split that the name of a file or folder says. One that says several, as `train_test` does, says none. */
export function splitInName(name: string): Split | undefined {
  const [first, ...others] = new Set(
    Array.from(name.matchAll(SPLIT_WORD), ({ groups }): Split =>
      groups?.train ? 'train' : groups?.test ? 'test' : 'val',
    ),
  );
  return others.length === 0 ? first : undefined;
}

/** The paths' parts, without the folders that all of them share, which say nothing about any one. */
export function ownParts(paths: readonly string[]): string[][] {
  const parts = paths.map((path) => resolve(path).split(sep));
  const isShared = (depth: number): boolean =>
    parts.every((own) => depth < own.length - 1 && own[depth] === parts[0][depth]);
  let shared = 0;
  while (parts.length > 0 && isShared(shared)) shared++;
  return parts.map((own) => own.slice(shared));
}

/** A folder that is called just `test` goes before one such as `Val_Kilmer` or `test_tubes`. */
function splitOfFolders(folders: readonly string[]): Split | undefined {
  const saying = folders.filter(splitInName);
  return splitInName(
    saying.findLast((name) => !/\p{L}/u.test(name.replace(SPLIT_WORD, ''))) ?? saying.at(0) ?? '',
  );
}

/**
 * What each file's name says, or else its folders. Names count only while they leave something to train on: a lone
 * blood_test.csv is the whole data. Photos are named after what they show, so for them only folders count.
 */
export function splitsByName(paths: readonly string[], { arePhotos = false } = {}): (Split | undefined)[] {
  const parts = ownParts(paths);
  let byFolder = parts.map((own) => splitOfFolders(own.slice(0, -1)));
  // With no folder for training, a word far up the path is taken for chance.
  if (!byFolder.includes('train'))
    byFolder = parts.map((own) => (arePhotos ? undefined : splitInName(own.at(-2) ?? '')));
  const byFile = arePhotos
    ? byFolder
    : parts.map((own, i) => splitInName(own[own.length - 1]) ?? byFolder[i]);
  const trains = (splits: (Split | undefined)[]): boolean =>
    splits.some((split = 'train') => split === 'train');
  return [byFile, byFolder].find(trains) ?? paths.map(() => undefined);
}

/** The training inputs that are held out by their names, by source. */
export async function namedSplits<File extends SourceFile>(
  files: readonly File[],
  isData: (source: string, file: File) => boolean,
): Promise<Map<string, Split>> {
  const sources: string[] = [];
  for await (const { source, file } of streamsOf(files.filter(({ split }) => split === 'train')))
    if (isData(source, file)) sources.push(source);
  return new Map(
    splitsByName(sources).flatMap((split = 'train', i) =>
      split === 'train' ? [] : [[sources[i], split] as const],
    ),
  );
}

export function describeNamedSplits(splits: ReadonlyMap<string, Split>): string[] {
  return [...splits].map(
    ([source, split]) => `${source} is ${split} data by its name, so no share is set aside for that.`,
  );
}

/** Photos with the splits that their folders say. */
export function withFolderSplits(files: readonly SourceFile[]): SourceFile[] {
  const training = files.filter(({ split }) => split === 'train');
  const splits = splitsByName(
    training.map(({ path }) => path),
    { arePhotos: true },
  ).values();
  return files.map((file) =>
    file.split === 'train' ? { ...file, split: splits.next().value ?? 'train' } : file,
  );
}
