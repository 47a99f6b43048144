import { UserError } from '@millrace/core';
import { cannotUse, damageMessage, isFault, type Skipped } from '../skip.js';
import type { ReaderOptions } from './request.js';

export type Tolerance = Pick<ReaderOptions, 'strict' | 'acceptDamaged'>;

/** Counts what a conversion leaves out, or refuses to. */
export class SkipCounts {
  readonly counts: Record<string, number> = {};
  /** The first fault, or else the first input that was left out. */
  first: Skipped | undefined;

  private readonly damaged = new Set<string>();

  constructor(private readonly tolerance: Tolerance) {}

  /** False for damage that is known already: it is listed before any reading, and a reader may come upon it again. */
  add(skipped: Skipped): boolean {
    if (skipped.reason === 'damaged') {
      if (!this.tolerance.acceptDamaged) throw new UserError(damageMessage(skipped));
      if (this.damaged.has(skipped.source)) return false;
      this.damaged.add(skipped.source);
    } else if (this.tolerance.strict && isFault(skipped)) {
      throw new UserError(`${cannotUse(skipped)} Without --strict it is skipped.`);
    }
    if (!this.first || (isFault(skipped) && !isFault(this.first))) this.first = skipped;
    this.counts[skipped.reason] = (this.counts[skipped.reason] ?? 0) + 1;
    return true;
  }
}
