// What the commands need to know of a kind of raw data. Its listing loads it.
import type { ConvertEvent, ConvertOptions } from '@millrace/ingest';
import type { SampleOptions } from '@millrace/ingest/internal';
import type { Observable } from 'rxjs';

export interface KindEntry {
  readonly name: string;
  /** The size of the built-in sample. */
  readonly sampleCount: number;
  /** What that counts, if not rows. */
  readonly sampleUnit?: string;
  /** The kind's own flags for converting the built-in sample. */
  readonly sampleFlags?: object;
  /** Each request also has those of the kind's own flags that were given, by their camel-case names. */
  convert(request: ConvertOptions): Observable<ConvertEvent>;
  /** Emits how many are written so far. */
  sample(request: SampleOptions): Observable<number>;
}
