// What a conversion of any kind is given, and what it tells.
import type { Manifest } from '@millrace/core';
import type { ReadOptions } from '../inputs/list-files.js';
import type { Crew } from './crew.js';

export const DEFAULT_VAL_SHARE = 0.1;

export interface ConvertOptions extends ReadOptions {
  /** Files, folders, patterns, or zip and tar archives. */
  readonly inputs: readonly string[];
  /** Validation data, in place of a share of `inputs`. */
  readonly val?: readonly string[];
  readonly test?: readonly string[];
  readonly out: string;
  /** Lets the set in `out` be replaced though it was made from other data. */
  readonly replace?: boolean;
  /** The share that is set aside for validation. */
  readonly valShare?: number;
  readonly seed?: number;
  /** Fail at bad input instead of skipping it. */
  readonly strict?: boolean;
  readonly threads?: number;
  /** @internal The other ranks, when the convert command runs under MPI. */
  readonly crew?: Crew;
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
    };

export function inputsOf({ inputs, val = [], test = [] }: ConvertOptions): Manifest['inputs'] {
  return { train: [...inputs], val: [...val], test: [...test] };
}
