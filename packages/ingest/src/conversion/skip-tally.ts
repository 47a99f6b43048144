import { UserError } from '@millrace/core';
import { cannotUse, isFault, type Skipped } from '../skip.js';

/** Counts what a conversion leaves out. With `strict`, a fault is an error instead. */
export class SkipTally {
  readonly counts: Record<string, number> = {};
  first: Skipped | undefined;

  constructor(private readonly strict = false) {}

  add(skipped: Skipped): void {
    if (this.strict && isFault(skipped))
      throw new UserError(`${cannotUse(skipped)} Without --strict it is skipped.`);
    this.first ??= skipped;
    this.counts[skipped.reason] = (this.counts[skipped.reason] ?? 0) + 1;
  }
}
