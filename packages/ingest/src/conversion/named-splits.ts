// Training inputs whose own names say that they are held out, such as test.csv beside train.csv.
import { resolve, sep } from 'node:path';
import type { Split } from '@millrace/core';

/** Words are told apart by anything but letters, as in `val_source2.npy`. */
const SPLIT_WORD =
  /(?<!\p{L})(?:(?<train>train(?:ing)?)|(?<test>test(?:ing)?)|val(?:id(?:ation)?)?|dev)(?:set|data|images)?(?!\p{L})/giu;

const splitWords = (name: string): Split[] =>
  Array.from(name.matchAll(SPLIT_WORD), ({ groups }) =>
    groups?.train ? 'train' : groups?.test ? 'test' : 'val',
  );

/** `dev_test` is held out either way, but `train_test` says nothing. */
const splitOfWords = (words: readonly Split[]): Split | undefined =>
  words.includes('train') && words.some((word) => word !== 'train') ? undefined : words.at(-1);

/** The split that the name of a file or folder says. */
export const splitInName = (name: string): Split | undefined => splitOfWords(splitWords(name));

const hasLetters = (text: string): boolean => /\p{L}/u.test(text);

/** Whether nothing follows the name's split word but a number or a word for data, unlike in `train_station`. */
export const endsInSplit = (name: string): boolean =>
  !hasLetters(
    name
      .replace(SPLIT_WORD, '/')
      .split('/')
      .at(-1)
      ?.replace(/set|data|images/gi, '') ?? '',
  );

/** Prose is named after its subject, as `how_to_test_soil.txt` is. */
function mayBeSubject(name: string): boolean {
  const [, stem] = /^(.*)\.(txt|text|md)(\.gz|\.zstd?)?$/i.exec(name) ?? [];
  return (
    Boolean(stem) && !endsInSplit(stem) && hasLetters(stem.slice(0, Math.max(0, stem.search(SPLIT_WORD))))
  );
}

/** What files' own names say, when they are seen together. */
function splitsOfFiles(names: readonly string[]): (Split | undefined)[] {
  const said = names.map(splitWords);
  // A word that all have is the data set's, as in `blood_test_val.csv`. But train_1 and train_2 both train.
  const shared = said
    .at(0)
    ?.find((word) => said.every((own) => own.includes(word) && (word !== 'train' || own.length > 1)));
  if (shared) for (const own of said) own.splice(own.indexOf(shared), 1);
  const splits = said.map(splitOfWords);
  // Names that differ in their split word alone show that it is meant.
  const families = names.map((name) => name.replace(SPLIT_WORD, '').replace(/\P{L}/gu, ''));
  const inFamily = new Map(families.map((family) => [family, new Set<Split | undefined>()]));
  families.forEach((family, i) => inFamily.get(family)?.add(splits[i]));
  return splits.map((split, i) =>
    mayBeSubject(names[i]) && inFamily.get(families[i])?.size === 1 ? undefined : split,
  );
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
    saying.findLast((name) => !hasLetters(name.replace(SPLIT_WORD, ''))) ?? saying.at(0) ?? '',
  );
}

/**
 * What each file's name says, or else its folders. Names count only while they leave something to train on: a lone
 * blood_test.csv is the whole data. Photos are named after what they show, so for them only folders count.
 */
export function splitsByName(paths: readonly string[], { arePhotos = false } = {}): (Split | undefined)[] {
  const parts = ownParts(paths);
  let byFolder = parts.map((own) => splitOfFolders(own.slice(0, -1)));
  const hasTrainingFolder = byFolder.includes('train');
  // With no folder for training, a word far up the path is taken for chance.
  if (!hasTrainingFolder)
    byFolder = parts.map((own) => (arePhotos ? undefined : splitInName(own.at(-2) ?? '')));
  const isHeldByFolder = (i: number): boolean => hasTrainingFolder && (byFolder[i] ?? 'train') !== 'train';
  const byFile = arePhotos
    ? byFolder
    : splitsOfFiles(parts.map((own) => own[own.length - 1])).map((split, i) =>
        !split || (split === 'train' && isHeldByFolder(i)) ? byFolder[i] : split,
      );
  const trains = (splits: (Split | undefined)[]): boolean =>
    splits.some((split = 'train') => split === 'train');
  return [byFile, byFolder].find(trains) ?? paths.map(() => undefined);
}

/** Those of the training inputs that are held out by their names. */
export function heldOutByName(
  sources: readonly string[],
  options?: { arePhotos?: boolean },
): Map<string, Split> {
  return new Map(
    splitsByName(sources, options).flatMap((split = 'train', i) =>
      split === 'train' ? [] : [[sources[i], split] as const],
    ),
  );
}

export function describeNamedSplits(splits: ReadonlyMap<string, Split>): string[] {
  return [...splits].map(
    ([source, split]) => `${source} is ${split} data by its name, so no share is set aside for that.`,
  );
}
