import { UserError } from '@millrace/core';
import { cannotUse, damageMessage, isFault, type Skipped } from '../skip.js';
import type { ConvertOptions } from './request.js';

export type Tolerance = Pick<ConvertOptions, 'strict' | 'acceptDamaged'>;

/** Counts what a conversion leaves out, or refuses to. */
export class SkipTally {
  readonly counts: Record<string, number> = {};
  /** The first fault, or else the first input that was left out. */
  first: Skipped | undefined;

  constructor(private readonly tolerance: Tolerance) {}

  add(skipped: Skipped): void {
    if (skipped.reason === 'damaged') {
      if (!this.tolerance.acceptDamaged) throw new UserError(damageMessage(skipped));
    } else if (this.tolerance.strict && isFault(skipped)) {
      throw new UserError(`${cannotUse(skipped)} Without --strict it is skipped.`);
    }
    if (!this.first || (isFault(skipped) && !isFault(this.first))) this.first = skipped;
    this.counts[skipped.reason] = (this.counts[skipped.reason] ?? 0) + 1;
  }
}
