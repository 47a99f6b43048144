// What the writer needs of a reader. A reader lists its files, surveys them, and then reads those that are left to do.
import type { Manifest, Split } from '@millrace/core';
import type { Skipped } from '../skip.js';
import type { GivenData } from './provenance.js';
import type { ReaderOptions } from './request.js';
import type { Original } from './seen-rows.js';
import type { SourceFile } from './sources.js';

/** What the journal records as done: mostly a file. Its key changes with anything that decides its rows. */
export interface Unit {
  readonly key: bigint;
  readonly bytes: number;
  /** How many files it stands for, if not one. */
  readonly files?: number;
}

export interface Position {
  readonly unit?: Unit;
  /** It never falls within a unit. Entries that share one are committed together. */
  readonly index?: number;
}

export interface RowEntry<Row> extends Position {
  readonly row: Row;
  /** The split of its input. */
  readonly split: Split;
  readonly original?: Original;
}

export type Entry<Row> = RowEntry<Row> | (Position & { readonly skipped: Skipped });

export interface Chunk<Row> {
  readonly entries: readonly Entry<Row>[];
  /** How far reading has come. By default the entries are counted, and the total is that of the pending units. */
  readonly progress?: { readonly bytes: number; readonly items?: number; readonly totalBytes?: number };
}

export interface Work<U extends Unit = Unit> {
  readonly pending: Iterable<U>;
  /** The writer drops the entries that are done, so a reader passes over them only to save time. */
  readonly firstIndexOf: (unit: Unit) => number;
  /** Whether the seed's draw takes this content for validation. */
  readonly validates: (content: bigint) => boolean;
  readonly signal: AbortSignal;
}

export interface Survey<Row, Context, U extends Unit = Unit> {
  /** What the kind's placer must know, such as a tokenizer. */
  readonly context: Context;
  /** Held-out ones first. Without them, nothing of an earlier conversion is used. */
  readonly units?: Iterable<U>;
  /** What the survey has decided for all rows. */
  readonly decided?: unknown;
  /** Some inputs validate by their names. */
  readonly hasVal?: boolean;
  /** The inputs that it leaves out. */
  readonly skipped?: readonly Skipped[];
  read(work: Work<U>): AsyncIterable<Chunk<Row>>;
  close?(): Promise<void>;
}

export interface Reading<Row, Context> {
  /** `undefined` for a stream of rows that no one reader makes. */
  readonly given?: GivenData;
  /** With these, a set whose files are all unchanged needs no survey. Games do without, to start on the first at once. */
  readonly listed?: readonly SourceFile[];
  /** The options that decide the rows. For a file that is no input, its checksum. */
  readonly settings: Manifest['settings'];
  /** No share is set aside. */
  readonly hasVal: boolean;
  /** A long one yields now and then, so that it can be interrupted. */
  survey(): AsyncGenerator<unknown, Survey<Row, Context>> | Promise<Survey<Row, Context>>;
}

/** The shard set in `out` may lie among the inputs, and is not read. */
export type Reader<Row, Context, Options = ReaderOptions> = (
  inputs: Manifest['inputs'],
  options: Options & { readonly out?: string },
) => Promise<Reading<Row, Context>>;

export async function* surveyOf<Row, Context>(
  reading: Reading<Row, Context>,
): AsyncGenerator<unknown, Survey<Row, Context>> {
  const survey = reading.survey();
  return survey instanceof Promise ? await survey : yield* survey;
}
