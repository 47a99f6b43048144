// Which vector files go together, and which split they are for.
import { sep } from 'node:path';
import { type Split, UserError } from '@millrace/core';
import type { Side } from '@millrace/core/internal';
import { ownParts, splitsByName } from '../conversion/named-splits.js';

interface Named {
  readonly name: string;
  /** It has a column for each side, and so needs no partner. */
  readonly holdsBoth?: boolean;
}

export interface FilePair<File extends Named> {
  readonly source: File;
  /** `undefined` for a file that is on its own. */
  readonly target?: File;
  /** What the source's name says. */
  readonly split?: Split;
}

/** Words are told apart by anything but letters, as in `val_source2.npy`. */
const SIDE_WORD = /(?<![a-z])(source|target)s?(?![a-z])/gi;

/** Without the folders that they all share. */
const ownNames = (files: readonly Named[]): string[] =>
  ownParts(files.map(({ name }) => name)).map((parts) => parts.join(sep));

/** The side that a name says, and what is left of the name, which the other side's must match. */
function sideOf(name: string): { side?: Side; rest: string } {
  const word = [...name.matchAll(SIDE_WORD)].at(-1);
  if (!word) return { rest: name };
  const rest = `${name.slice(0, word.index)}*${name.slice(word.index + word[0].length)}`;
  return { side: word[1].toLowerCase() as Side, rest: rest.replace(/\.\w+$/, '') };
}

/** Those whose own names do not say "target". */
export function withoutTargets<File extends Named>(files: readonly File[]): File[] {
  const names = ownNames(files);
  return files.filter((_, i) => sideOf(names[i]).side !== 'target');
}

function inOrder<File extends Named>(files: readonly File[]): FilePair<File>[] {
  return files.flatMap((source, i) => (i % 2 ? [] : [{ source, target: files.at(i + 1) }]));
}

function byName<File extends Named>(files: readonly File[], own: (file: File) => string): FilePair<File>[] {
  const groups = new Map<string, Partial<Record<Side, File>>>();
  for (const file of files) {
    const { side, rest } = sideOf(own(file));
    if (!side) {
      throw new UserError(
        `${file.name}: its name does not say whether it holds source or target vectors. ` +
          'Give the files themselves, source and then target, or put those words in their names.',
      );
    }
    const group = groups.get(rest) ?? {};
    const rival = group[side];
    if (rival)
      throw new UserError(`${rival.name} and ${file.name} are both a pair's ${side}. Give only one of them.`);
    groups.set(rest, { ...group, [side]: file });
  }
  return [...groups.values()].map(({ source, target }) => {
    if (source && target) return { source, target };
    const [has, lacks] = source ? ['source', 'target'] : ['target', 'source'];
    throw new UserError(
      `${(source ?? target)?.name} has no ${lacks} file to go with it. That file's name must be the same, ` +
        `with "${lacks}" for "${has}".`,
    );
  });
}

/**
 * Files that were each named on the command line go two by two, source and then target. Those that were found,
 * and those that a shell's pattern has put in another order, go by the words "source" and "target" in their names.
 */
export function matchFiles<File extends Named>(files: readonly File[], wereNamed: boolean): FilePair<File>[] {
  const names = new Map(ownNames(files).map((name, i) => [files[i], name]));
  const own = (file: File): string => names.get(file) as string;
  const halves = files.filter(({ holdsBoth }) => !holdsBoth);
  const allSaySides = halves.every((file) => sideOf(own(file)).side);
  const arePartners = ({ source, target }: FilePair<File>): boolean =>
    target !== undefined && sideOf(own(source)).rest === sideOf(own(target)).rest;
  const isOrdered = wereNamed && (halves.length <= 2 || !allSaySides || inOrder(halves).every(arePartners));
  const pairs: FilePair<File>[] = [
    ...(isOrdered ? inOrder(halves) : byName(halves, own)),
    ...files.filter(({ holdsBoth }) => holdsBoth).map((file) => ({ source: file, target: file })),
  ];
  const splits = splitsByName(pairs.map(({ source }) => source.name));
  return pairs.map((pair, i) => ({ ...pair, split: splits[i] }));
}
