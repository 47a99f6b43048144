import { UserError } from '@millrace/core';
import type { Skipped } from '@millrace/ingest';

const unusable = ({ source, detail }: Skipped): UserError =>
  new UserError(`${source} cannot be used: ${detail}.`);

export function refuse(skipped: Skipped): never {
  throw unusable(skipped);
}

/** Passes skipped inputs on, and keeps the first for the error when none at all was usable. */
export function trackSkips(onSkip?: (skipped: Skipped) => void): {
  readonly skip: (skipped: Skipped) => void;
  readonly refusal: (otherwise: string) => UserError;
} {
  let first: Skipped | undefined;
  return {
    skip(skipped) {
      first ??= skipped;
      onSkip?.(skipped);
    },
    refusal: (otherwise) => (first ? unusable(first) : new UserError(otherwise)),
  };
}
