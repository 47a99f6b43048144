// What the writer needs of a kind: how its rows get their splits and become shards, and how a user's stage sees them.
import type { Manifest } from '@millrace/core';
import type { Skipped } from '../skip.js';
import type { PartName, PartRecord } from './journal.js';
import type { EncodedShard } from './part.js';
import type { Chunk, RowEntry, Work } from './reader.js';
import type { Shares, WriteOptions } from './request.js';
import type { ShardWriter } from './shard-writer.js';

export interface PartContent {
  readonly shards?: readonly EncodedShard[];
  readonly fingerprints?: readonly bigint[];
  readonly provisional?: boolean;
}

/** Puts rows in their splits: at once (drawn-splits.ts), or when all are known (gathered-rows.ts). */
export interface Placer<Row> {
  /** Costly work on rows that a stage has had its turn with. */
  prepare?(chunks: AsyncIterable<Chunk<Row>>, work: Work): AsyncIterable<Chunk<Row>>;
  add(entry: RowEntry<Row>): void;
  /** `undefined` leaves it to the count of entries, of which a part has up to `mostEntries`. */
  readonly isFull?: boolean;
  readonly mostEntries?: number;
  /** Ends the part that has been filling. */
  seal?(): PartContent;
  sealed?(name: PartName): void;
  /** Whether it can have the rows of an earlier conversion's part. If so, `adopt` follows. */
  canAdopt?(name: PartName): Promise<boolean>;
  adopt?(name: PartName, record: PartRecord): void;
  /** Writes what is left, and sets the writer's `about`. A long one yields now and then. */
  finish?(): AsyncIterable<unknown> | Promise<void>;
  close?(): void;
}

/** `Row` is the reader's own form of what a stage sees as `Value`s. */
export interface Storage<Value, Row, Context> {
  readonly name: string;
  /** In place of the shares, where more or less decides the splits. */
  settingsOf?(shares: Shares, options: WriteOptions): Manifest['settings'];
  /** Whether these settings would take other rows from the same inputs, and keep none of the earlier set's. */
  isOther?(earlier: Manifest, settings: Manifest['settings']): boolean;
  placer(writer: ShardWriter, context: Context, options: WriteOptions): Placer<Row>;
  valuesOf(row: Row, context: Context): readonly Value[];
  /** Checks a value. `from` is the row that it was made of. */
  rowOf(value: Value, context: Context, from?: Row): Row;
  /** For values that come from no reader. */
  contextOf?(first?: Value): Context;
  /** For a kind whose stages see what was skipped. */
  isSkipped?(value: Value | Skipped): value is Skipped;
}

/** One of Millrace's own kinds, for `writeShards`. */
export interface BuiltInKind<Value> {
  readonly name: string;
  /** @internal */
  readonly storage: Storage<Value, unknown, unknown>;
}

export const kindWith = <Value, Row, Context>(storage: Storage<Value, Row, Context>): BuiltInKind<Value> => ({
  name: storage.name,
  storage,
});
