// Data as the trainer takes it: its batches from any cursor, its length and its identity.
import { map, type Observable } from 'rxjs';
import type { Batch, Cursor } from './batches.js';
import { UserError } from './errors.js';
import { randomFor } from './random.js';
import type { Share } from './ranks/ranks.js';
import { withSeededRandom } from './seeded-random.js';
import { mergeSketches, type RowSketch } from './shards/sketch.js';

export const START: Cursor = { epoch: 0, position: 0 };

/** Lets a resumed run tell data that was added to from data that was replaced. A `ShardSplit` is one. */
export interface DataIdentity {
  /** One per file. */
  readonly checksums: readonly string[];
  /** Recognises the same rows in other files. */
  readonly sketch?: RowSketch;
}

export interface DataOrder {
  /** Without a seed, rows come in their stored order. */
  readonly seed?: number;
  /** The epoch to stop before. 1 unless given; `Infinity` never stops. */
  readonly epochs?: number;
}

export interface DatasetDefinition<B extends Batch> {
  /** What a cursor's position counts. Batch k of an epoch starts at `ceil(k * rows / batchesPerEpoch)`. */
  readonly rows: number;
  readonly batchesPerEpoch: number;
  readonly identity?: DataIdentity;
  /** The same cursor and seed always give the same batches. */
  readonly batches: (from: Cursor, order: DataOrder) => Observable<B>;
  /** A rank's rows of one of those batches, with their own `samples`, which may be 0. */
  readonly slice?: (batch: B, share: Share) => B;
}

export interface Dataset<B extends Batch = Batch> extends Omit<DatasetDefinition<B>, 'batches' | 'slice'> {
  batches(from?: Cursor, order?: DataOrder): Observable<B>;
  slice?(batch: B, share: Share): B;
  /** Changes each batch. It keeps its `next`, and its `samples` unless the result has its own. */
  map<Out extends object>(change: (batch: B) => Out): Dataset<Out & Batch>;
}

/** Runs a user's function that makes a batch's fields, with a Math.random that a resumed run repeats. */
export function batchFields<Out extends object>(
  make: () => Out,
  { seed = 0 }: DataOrder,
  { next, firstRow = 0 }: Pick<Batch, 'next' | 'firstRow'>,
  stream: string,
): Out {
  const fields = withSeededRandom(() => randomFor(seed, stream, next.epoch, next.position, firstRow), make);
  if (fields instanceof Promise) throw new UserError('A function that makes a batch cannot be async.');
  return fields;
}

export function defineDataset<B extends Batch>(definition: DatasetDefinition<B>): Dataset<B> {
  return datasetOf(0, definition);
}

/** `depth` counts the maps so far, so that each has its own random numbers. */
function datasetOf<B extends Batch>(depth: number, definition: DatasetDefinition<B>): Dataset<B> {
  const { batches, slice } = definition;
  return {
    ...definition,
    batches: (from = START, order = {}) => batches(from, order),
    map<Out extends object>(change: (batch: B) => Out) {
      const originals = new WeakMap<Batch, [B, DataOrder]>();
      function changed(batch: B, order: DataOrder): Out & Batch {
        const { samples, next, firstRow } = batch;
        const fields = batchFields(() => change(batch), order, batch, `map ${depth}`);
        const result = { samples, ...fields, next, firstRow };
        originals.set(result, [batch, order]);
        return result;
      }
      return datasetOf<Out & Batch>(depth + 1, {
        ...definition,
        batches: (from, order) => batches(from, order).pipe(map((batch) => changed(batch, order))),
        slice:
          slice &&
          ((batch, share) => {
            const [original, order] = originals.get(batch) as [B, DataOrder];
            return changed(slice(original, share), order);
          }),
      });
    },
  };
}

/** The identity of several sources together, if each has one. */
export function joinIdentities(parts: readonly (DataIdentity | undefined)[]): DataIdentity | undefined {
  if (parts.length === 0 || !parts.every((part) => part !== undefined)) return undefined;
  const sketches = parts.flatMap(({ sketch }) => sketch ?? []);
  return {
    checksums: parts.flatMap(({ checksums }) => checksums),
    sketch: sketches.length === parts.length ? mergeSketches(sketches) : undefined,
  };
}

let declared: (DataIdentity | undefined)[] | undefined;

/** Called by a function that makes an Observable of batches, with the data that those will come from. */
export function declareSource(identity: DataIdentity | undefined): void {
  declared?.push(identity);
}

/** The identity of the batches that `open` makes, whatever it pipes them through. It need not subscribe. */
export function identityOfSources(open: () => unknown): DataIdentity | undefined {
  const sources: typeof declared = (declared = []);
  try {
    open();
  } finally {
    declared = undefined;
  }
  return joinIdentities(sources);
}
