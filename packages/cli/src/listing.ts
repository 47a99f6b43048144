// What --help and the parser know of a model and its kinds of data. A file with a listing must load nothing large.
import type { FitEndEvent } from '@millrace/recipes';
import type { Presenter } from './presenter.js';

/** Owners that share a flag must declare it alike. */
export type Flag = readonly [usage: string, description: string, parse?: (text: string) => unknown];

/** What a model or a kind adds to one command. */
export interface Usage {
  readonly flags?: readonly Flag[];
  /** What follows the command's name. */
  readonly examples?: readonly string[];
}

export interface Listing<Command extends string> {
  readonly name: string;
  readonly usage: Readonly<Partial<Record<Command, Usage>>>;
}

export type KindListing = Listing<'convert' | 'sample'>;

export interface ModelListing extends Listing<'train' | 'predict' | 'export'> {
  readonly kinds: readonly KindListing[];
  /** How `predict` prints or writes what the model gives. */
  presenter(): Promise<Presenter>;
  /** More for `train` to print when the run has ended. */
  summary?(end: FitEndEvent): { json: object; text: string };
}

export const PREDICTIONS_FILE: Flag = ['--out <file>', 'write the predictions to a file'];

export const namesOf = (listings: readonly { name: string }[]): string[] => listings.map(({ name }) => name);
