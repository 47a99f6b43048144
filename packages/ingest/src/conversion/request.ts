// What a conversion of any kind is given, and what it tells.
import type { Manifest } from '@millrace/core';
import type { ReadOptions } from '../inputs/list-files.js';
import type { Skipped } from '../skip.js';
import type { Cluster } from './cluster.js';

export const DEFAULT_VAL_SHARE = 0.1;

export interface ReaderOptions extends ReadOptions {
  /** Validation data, in place of a share of the inputs. */
  readonly val?: readonly string[];
  readonly test?: readonly string[];
  /** Fail at bad input instead of skipping it. */
  readonly strict?: boolean;
  readonly threads?: number;
  /** Told of what a `read…` function leaves out. With neither this nor a writer to list it, bad input is an error. */
  readonly onSkip?: (skipped: Skipped) => void;
  /** @internal The other ranks, when the convert command runs under MPI. */
  readonly cluster?: Cluster;
}

export interface WriteOptions {
  readonly out: string;
  /** Lets the set in `out` be replaced though it was made from other data. */
  readonly replace?: boolean;
  /** The share that is set aside for validation. */
  readonly valShare?: number;
  /** For a graph: the share of each relation's pairs that is set aside for testing. */
  readonly testShare?: number;
  readonly seed?: number;
  /**
   * Names the state of your stages and parser, which the writer cannot see into. While it stays the same, a later
   * conversion keeps the finished work. Without it, all inputs are read again.
   */
  readonly version?: string | number;
}

export interface ConvertOptions extends Omit<ReaderOptions, 'onSkip'>, Omit<WriteOptions, 'testShare'> {
  /** Files, folders, patterns, or zip and tar archives. */
  readonly inputs: readonly string[];
}

export interface Shares {
  readonly val_share: number;
  readonly seed: number;
}

export interface SampleOptions {
  readonly out: string;
  readonly count: number;
  readonly seed?: number;
  readonly threads?: number;
}

export type ConvertEvent =
  | { readonly type: 'progress'; readonly items: number; readonly bytes: number; readonly totalBytes: number }
  | {
      readonly type: 'done';
      readonly manifest: Manifest;
      readonly converted: number;
      readonly reused: number;
      /** About this conversion, where the manifest's notes are about the set. */
      readonly note?: string;
    };

export function inputsOf(
  inputs: readonly string[],
  { val = [], test = [] }: ReaderOptions,
): Manifest['inputs'] {
  return { train: [...inputs], val: [...val], test: [...test] };
}
