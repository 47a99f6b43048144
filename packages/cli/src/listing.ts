// What --help and the parser know of a model and its kinds of data. A file with a listing must load nothing large.
import type { KindEntry } from './kind-entry.js';
import type { ModelEntry } from './model-entry.js';

/** Owners that share a flag must declare it alike. */
export type Flag = readonly [usage: string, description: string, parse?: (text: string) => unknown];

/** What a model or a kind adds to one command. */
export interface Usage {
  readonly flags?: readonly Flag[];
  /** What follows the command's name. */
  readonly examples?: readonly string[];
}

export interface Listing<Entry, Command extends string> {
  readonly name: string;
  readonly usage: Readonly<Partial<Record<Command, Usage>>>;
  load(): Promise<Entry>;
}

export type KindListing = Listing<KindEntry, 'convert' | 'sample'>;

export interface ModelListing extends Listing<ModelEntry, 'train' | 'predict' | 'export'> {
  /** The kinds of shard set that it trains on. The built-in sample is of the first. */
  readonly kinds: readonly KindListing[];
}

export const PREDICTIONS_FILE: Flag = ['--out <file>', 'write the predictions to a file'];

export const namesOf = (listings: readonly { name: string }[]): string[] => listings.map(({ name }) => name);
