// What a conversion of any kind is given, and what it tells.
import type { Manifest, Split } from '@millrace/core';
import { sum } from '@millrace/core/internal';
import { fingerprintOf } from '../fingerprint.js';
import { findFiles, type FoundFile, type InputFile, measured } from '../inputs/list-files.js';
import type { Crew } from './crew.js';
import { ownFilesOf } from './output-folder.js';

export const DEFAULT_VAL_SHARE = 0.1;

export interface ConvertOptions {
  /** Files, folders, patterns, or zip and tar archives. */
  readonly inputs: readonly string[];
  /** Validation data, in place of a share of `inputs`. */
  readonly val?: readonly string[];
  readonly test?: readonly string[];
  readonly out: string;
  /** The share that is set aside for validation. */
  readonly valShare?: number;
  readonly seed?: number;
  /** Fail at bad input instead of skipping it. */
  readonly strict?: boolean;
  readonly threads?: number;
  /** The other ranks, when the convert command runs under MPI. Not part of the public API. */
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

export interface SourceFile extends InputFile {
  readonly split: Split;
  /** Changes when the file does. */
  readonly key: bigint;
}

function asSource({ path, absolute, bytes, modified, within }: InputFile, split: Split): SourceFile {
  const key = fingerprintOf(`${split} ${bytes} ${modified} ${absolute}\0${within ?? ''}`);
  return { path, absolute, bytes, modified, within, split, key };
}

export function inputsOf({ inputs, val = [], test = [] }: ConvertOptions): Manifest['inputs'] {
  return { train: [...inputs], val: [...val], test: [...test] };
}

/** How many files are measured at a time. */
const BLOCK_FILES = 1024;

/** A conversion's files, each measured as it is reached, so that workers need not wait for 100,000 of them. */
export class Sources implements Iterable<SourceFile> {
  /** An estimate until the last file is reached. */
  bytes = 0;

  private constructor(private readonly found: readonly (readonly [Split, FoundFile[]])[]) {}

  /** Held-out files come first, so that a row which is also among the training inputs stays held out. */
  static async find(inputs: Manifest['inputs'], out: string): Promise<Sources> {
    const found: [Split, FoundFile[]][] = [];
    for (const split of ['test', 'val', 'train'] as const)
      found.push([split, await findFiles(inputs[split], ownFilesOf(out))]);
    return new Sources(found);
  }

  *[Symbol.iterator](): Generator<SourceFile> {
    const count = sum(this.found.map(([, files]) => files.length));
    let [reached, bytes] = [0, 0];
    for (const [split, files] of this.found) {
      for (let at = 0; at < files.length; at += BLOCK_FILES) {
        const block = files.slice(at, at + BLOCK_FILES).map((file) => asSource(measured(file), split));
        reached += block.length;
        bytes += sum(block.map((file) => file.bytes));
        this.bytes = Math.round(bytes * (count / reached));
        yield* block;
      }
    }
  }
}

export async function listSources(inputs: Manifest['inputs'], out: string): Promise<SourceFile[]> {
  return [...(await Sources.find(inputs, out))];
}
