// Which rows some weights have trained on: a key for every row of every training split in their past. A split counts
// in whole, however few steps were taken on it.
import { kindOf, type ShardSet, type ShardSplit, type Split } from '@millrace/core';
import type { ReadColumn } from '../examples/labelled-batches.js';
import { conversationKeys, findConversations, holdsConversations } from './conversations.js';
import { difference, KeyIndex, type Keys, NO_KEYS, union } from './keys.js';
import type { Stretches } from './left-out.js';
import { findPassages, type PassageOptions, passageKeys } from './passages.js';
import { findRows, repeatsByChance, rowKeys } from './row-keys.js';

/** How keys are made. It is chosen for the first weights, and stays with all that come of them. */
export interface Keying {
  /** Those of a table that the network reads. */
  readonly columns?: readonly ReadColumn[];
  /** Those of a user's kind that were its content, with their types. */
  readonly content?: Readonly<Record<string, string>>;
  readonly passages?: PassageOptions;
}

export interface TrainedRows {
  readonly keying: Keying;
  /** False if the weights have also trained on rows that nobody recorded. */
  readonly complete: boolean;
  /** Some keys are of a table whose equal rows are different cases, and so include the row's line. */
  readonly by_line: boolean;
  /** The `content` hashes of the shards that `latest` is of. */
  readonly shards: readonly string[];
  /** Of the last training split. */
  readonly latest: Keys;
  /** Of the other rows, which came with --init or with weights that were taken over. */
  readonly earlier: Keys;
}

type Rows = Pick<ShardSplit, 'rows' | 'rowGroups' | 'checksums'>;

function contentIn(shards: ShardSet): Keying['content'] {
  const kind = kindOf(shards);
  return kind && Object.fromEntries(kind.content.map((name) => [name, kind.columns[name]]));
}

const isAmong = ({ content = {} }: Keying, columns: Keying['content']): boolean =>
  Object.entries(content).every(([name, type]) => columns?.[name] === type);

/** The rows of some of a set's shards, usually those of its training split. */
export async function trainedOn(
  shards: ShardSet,
  rows: Rows,
  earlier: Keying,
  signal?: AbortSignal,
): Promise<TrainedRows> {
  // A kind that has lost some of its columns starts afresh, and the earlier keys then match nothing.
  const complete = isAmong(earlier, kindOf(shards)?.columns);
  const keying = complete && earlier.content ? earlier : { ...earlier, content: contentIn(shards) };
  const byLine = await repeatsByChance(shards);
  const latest = holdsConversations(shards)
    ? await conversationKeys(shards, rows.checksums)
    : keying.passages
      ? await passageKeys(rows, keying.passages, signal)
      : await rowKeys(shards, rows, { ...keying, byLine }, signal);
  return { keying, complete, by_line: byLine, shards: rows.checksums, latest, earlier: NO_KEYS };
}

/** `now`, for weights that had trained before. `undefined` stands for a past that is not known. */
export function withPast(now: TrainedRows, past: readonly (TrainedRows | undefined)[]): TrainedRows {
  const known = past.filter((rows) => rows !== undefined);
  const others = known.flatMap(({ latest, earlier }) => [latest, earlier]);
  return {
    ...now,
    complete: now.complete && past.every((rows) => rows?.complete),
    by_line: now.by_line || known.some(({ by_line }) => by_line),
    earlier: union([now.earlier, ...others.map((keys) => difference(keys, now.latest))]),
  };
}

/** How many rows of the last training split in `before` are not in that of `now`. */
export function rowsLost(before: TrainedRows, now: TrainedRows): number {
  return difference(before.latest, now.latest).length;
}

/**
 * The rows of a split that were trained on, and whether those are sure to be all. `window` is the length of the
 * windows that text will be scored in.
 */
export async function findTrained(
  trained: TrainedRows,
  shards: ShardSet,
  split: Split,
  { window = 0, signal }: { readonly window?: number; readonly signal?: AbortSignal } = {},
): Promise<{ found: Stretches; complete: boolean }> {
  const { keying, by_line: byLine, latest, earlier } = trained;
  if (!isAmong(keying, kindOf(shards)?.columns)) return { found: [], complete: false };
  // With less content, rows whose keys differ may now be copies.
  const complete = trained.complete && isAmong(keying, contentIn(shards));
  const [rows, index] = [shards.split(split), new KeyIndex([latest, earlier])];
  if (holdsConversations(shards))
    return { found: await findConversations(shards, split, keying.passages, index, signal), complete };
  if (keying.passages)
    return { found: await findPassages(rows, keying.passages, index, window, signal), complete };
  const options = { ...keying, byLine };
  const found = await findRows(shards, rows, options, index, signal);
  if (!byLine) return { found, complete };
  // A trained row that is no longer on its line could be any of its equals.
  const all = await rowKeys(shards, shards.split('all'), options, signal);
  return {
    found,
    complete: complete && [latest, earlier].every((keys) => difference(keys, all).length === 0),
  };
}
