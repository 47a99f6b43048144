// The kinds of raw data, and how each is converted and simulated.
import { UserError } from '@millrace/core';
import {
  type ConvertEvent,
  convertGames,
  type ConvertGamesOptions,
  sampleGames,
  type SampleGamesOptions,
} from '@millrace/ingest';
import type { Observable } from 'rxjs';

export type ConvertRequest = ConvertGamesOptions;
export type SampleRequest = SampleGamesOptions;

export interface KindEntry {
  readonly name: string;
  /** The size of the built-in sample. */
  readonly sampleCount: number;
  convert(request: ConvertRequest): Observable<ConvertEvent>;
  /** Emits how many are written so far. */
  sample(request: SampleRequest): Observable<number>;
}

export const KINDS: readonly KindEntry[] = [
  { name: 'games', sampleCount: 4000, convert: convertGames, sample: sampleGames },
];

export function kindNamed(name: string): KindEntry {
  const entry = KINDS.find((kind) => kind.name === name);
  if (entry) return entry;
  throw new UserError(
    `"${name}" is not a kind of data. Choose from: ${KINDS.map((kind) => kind.name).join(', ')}.`,
  );
}
