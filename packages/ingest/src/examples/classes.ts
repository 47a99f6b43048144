// The classes of labelled examples, and the settings of their split.
import { type Split, UserError } from '@millrace/core';
import { IGNORED_CLASS } from '@millrace/core/internal';
import { detached } from '../inputs/delimited.js';

export const MAX_CLASSES = 10_000;

export type Counts = Map<string, number>;

export function countOne(counts: Counts, name: string): void {
  const count = counts.get(name);
  counts.set(count ? name : detached(name), (count ?? 0) + 1);
}

/** By value if all are numbers, and else by code unit, as Python sorts folder names. */
function sortedClasses(names: Iterable<string>): string[] {
  const classes = [...names].filter((name) => name !== IGNORED_CLASS).sort();
  return classes.some((name) => Number.isNaN(Number(name))) ? classes : classes.sort((a, b) => +a - +b);
}

/** Counts the examples that were written. */
export class ClassCounts {
  private readonly names = new Set<string>();
  private readonly training: Counts = new Map();

  add(name: string, split: Split): void {
    this.names.add(name);
    if (split === 'train') countOne(this.training, name);
  }

  /** `lack` words the error for a single class or none. */
  finish(lack: (found: string) => string): { classes: string[]; counts: number[]; notes: string[] } {
    const classes = sortedClasses(this.names);
    if (classes.length < 2)
      throw new UserError(
        lack(classes.length > 0 ? `only the class ${JSON.stringify(classes[0])}` : 'no class'),
      );
    const counts = classes.map((name) => this.training.get(name) ?? 0);
    const some = (names: string[]): string =>
      names
        .slice(0, 12)
        .map((name) => JSON.stringify(name))
        .join(', ') + (names.length > 12 ? ', …' : '');
    const spellings: Counts = new Map();
    for (const name of classes) countOne(spellings, name.toLowerCase());
    const alike = classes.filter((name) => spellings.get(name.toLowerCase()) !== 1);
    const untrained = classes.filter((_, label) => counts[label] === 0);
    const notes = [
      `${classes.length} classes: ${some(classes)}.`,
      ...(alike.length > 0 ? [`These classes differ only in case, and are kept apart: ${some(alike)}.`] : []),
      ...(untrained.length > 0 ? [`These classes have no training data: ${some(untrained)}.`] : []),
    ];
    return { classes, counts, notes };
  }
}
