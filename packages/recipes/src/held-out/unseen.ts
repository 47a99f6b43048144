// A held-out split without the rows that some weights have trained on, and what a score of it says about that.
import { type ShardSet, type Split, UserError } from '@millrace/core';
import { rowsName } from '@millrace/core/internal';
import type { Evaluation } from '@millrace/eval';
import { rowsIn, type Stretches, withoutRows } from '@millrace/features/internal';
import type { Log } from '../log.js';
import { count } from '../numbers.js';

export interface HeldOut {
  /** Whether all that the weights have trained on is known, so that no such row can be in the score. */
  readonly known: boolean;
  /** Rows of the split that the score leaves out. */
  readonly left_out: number;
}

export interface Scored extends Evaluation {
  /** For `val` and `test`. */
  readonly held_out?: HeldOut;
}

export interface Unseen {
  readonly shards: ShardSet;
  readonly heldOut: HeldOut;
  /** The split has rows, and all were trained on. */
  readonly isEmpty: boolean;
}

/** Without a search's result, nothing is known of what was trained on. */
export function withoutFound(
  shards: ShardSet,
  split: Split,
  { found, complete }: { found: Stretches; complete: boolean } = { found: [], complete: false },
): Unseen {
  const leftOut = rowsIn(found);
  return {
    shards: withoutRows(shards, split, found),
    heldOut: { known: complete, left_out: leftOut },
    isEmpty: leftOut > 0 && leftOut === shards.manifest.rows[split],
  };
}

const rowsOf = ({ manifest }: ShardSet, split: Split): string =>
  `${count(manifest.rows[split])} ${split} ${rowsName(manifest.kind)}`;

export class NothingUnseen extends UserError {}

export const nothingUnseen = (shards: ShardSet, split: Split, weights: string): string =>
  `No held-out score is possible: all ${rowsOf(shards, split)} of ${shards.folder} are in the training data of ${weights}.`;

export function describeHeldOut(
  { known, left_out }: HeldOut,
  shards: ShardSet,
  split: Split,
  weights: string,
  log: Log,
): void {
  if (left_out > 0)
    log.info(
      `Left out of the scores: ${count(left_out)} of the ${rowsOf(shards, split)}, as they are in the training data of ${weights}.`,
    );
  if (!known)
    log.warn(
      `What ${weights} has trained on is not fully known, so the ${split} scores may count ${rowsName(shards.manifest.kind)} that it has seen.`,
    );
}
