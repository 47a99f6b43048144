// The rows of any shard set, and a dataset of whatever batches the user makes of them.
import {
  type Batch,
  type DataOrder,
  type Dataset,
  defineDataset,
  type Kind,
  kindOf,
  type Random,
  randomFor,
  type ShardSet,
  type Split,
  UserError,
} from '@millrace/core';
import { batchFields, sha256, stretchOf, withSeededRandom } from '@millrace/core/internal';
import { encodedExamples } from '../examples/labelled-batches.js';
import { addStretch, leftOutOf, withoutRows } from '../trained/left-out.js';
import { denseBatchesPerEpoch, packedRows } from './sized-rows.js';
import type { RowReader } from './window-loader.js';

/** A row may have any size, but the writer bounds a row group's, so a shuffle window is counted in those. */
const WINDOW_GROUPS = 16;

export interface Rows<Row> {
  readonly count: number;
  /** `random` is for augmentation: it follows the run's seed, the epoch and the row's place in it. */
  map<Out>(change: (row: Row, random: Random) => Out): Rows<Out>;
  /** Reads the rows once, so that batches stay full and the length is exact. */
  filter(keep: (row: Row) => boolean): Promise<Rows<Row>>;
  /**
   * At most `size` rows at a time. A batch's `samples` is its number of rows, unless `collate` gives another. On
   * several ranks, `collate` also makes each rank's slice.
   */
  batch<Out extends object>(size: number, collate: (rows: Row[]) => Out): Dataset<Out & Batch>;
}

interface Source<Stored, Row> {
  readonly shards: ShardSet;
  readonly split: Split;
  readonly reader: RowReader<Stored>;
  readonly change: (row: Stored, random: Random) => Row;
  /** Tells the rows that a filter has kept from others of the same files. */
  readonly selection?: string;
}

/** Seeded at its first use, since most rows draw nothing. */
function lazyRandom(...keys: (number | string)[]): Random {
  let random: Random | undefined;
  const open = (): Random => (random ??= randomFor(...keys));
  return { float: () => open().float(), below: (count) => open().below(count) };
}

async function filtered<Stored, Row>(
  source: Source<Stored, Row>,
  keep: (row: Row) => boolean,
): Promise<Source<Stored, Row>> {
  const { shards, split, reader, change } = source;
  const earlier = leftOutOf(shards.split(split));
  const leftOut: number[] = [];
  let [place, at] = [0, 0];
  for (const group of shards.split(split).rowGroups) {
    const rowAt = reader.view(await group.read(reader.columns));
    for (let row = 0; row < group.rows; row++, place++) {
      if (earlier[at] === place) at++;
      const random = lazyRandom('filter', source.selection ?? '', place);
      const isKept = (): boolean => keep(change(rowAt(row), random));
      const isOut = at % 2 === 1 || !withSeededRandom(() => random, isKept);
      if (isOut) addStretch(leftOut, place, place + 1);
    }
  }
  return { ...source, shards: withoutRows(shards, split, leftOut), selection: sha256(leftOut.join()) };
}

function batched<Stored, Row, Out extends object>(
  { shards, split: name, reader, change, selection }: Source<Stored, Row>,
  batchSize: number,
  collate: (rows: Row[]) => Out,
): Dataset<Out & Batch> {
  const split = shards.split(name);
  const checksums = split.checksums.map((checksum) => (selection ? `${checksum}/${selection}` : checksum));
  const origins = new WeakMap<Batch, [Row[], DataOrder]>();
  function batchOf(rows: Row[], order: DataOrder, place: Pick<Batch, 'next' | 'firstRow'>): Out & Batch {
    const batch = {
      samples: rows.length,
      ...batchFields(() => collate(rows), order, place, 'batch'),
      ...place,
    };
    origins.set(batch, [rows, order]);
    return batch;
  }
  const windowRows = WINDOW_GROUPS * split.rowGroups.reduce((most, { rows }) => Math.max(most, rows), 1);
  return defineDataset({
    rows: split.rows,
    batchesPerEpoch: denseBatchesPerEpoch(split, batchSize),
    identity: { checksums, sketch: split.sketch },
    batches: (from, order) =>
      packedRows(split, reader, { ...order, from, batchSize, windowRows }, ({ rows, start, next }) => {
        const randomAt = (i: number): Random =>
          lazyRandom(order.seed ?? 0, 'row', start.epoch, start.position + i);
        const changed = (): Row[] => rows.map((row, i) => change(row, randomAt(i)));
        return batchOf(batchFields(changed, order, { next }, 'rows of a batch'), order, { next });
      }),
    slice(batch, share) {
      const [rows, order] = origins.get(batch) as [Row[], DataOrder];
      const [from, to] = stretchOf(rows.length, share);
      // A slice without samples is never scored, so `collate` need not cope with no rows.
      if (from === to) return { ...batch, samples: 0 };
      return batchOf(rows.slice(from, to), order, { next: batch.next, firstRow: from });
    },
  });
}

function rowsFrom<Stored, Row>(source: Source<Stored, Row>): Rows<Row> {
  return {
    count: source.shards.split(source.split).rows,
    map: (change) =>
      rowsFrom({ ...source, change: (row, random) => change(source.change(row, random), random) }),
    filter: async (keep) => rowsFrom(await filtered(source, keep)),
    batch: (size, collate) => batched(source, size, collate),
  };
}

function readerOf(shards: ShardSet): RowReader<unknown> {
  const own = kindOf(shards);
  if (own) return { columns: Object.keys(own.columns), view: (batch) => own.view(batch) };
  if (['table', 'images'].includes(shards.manifest.kind)) return encodedExamples(shards);
  return { view: (batch) => (row) => batch.get(row)?.toJSON() };
}

/**
 * A row of a table or an image is an `EncodedExample`, and any other is an object of its columns. `kind` gives the
 * rows their type, and refuses shards with other columns.
 */
export function rowsOf<Row = Record<string, unknown>>(
  shards: ShardSet,
  split: Split,
  kind?: Kind<Row>,
): Rows<Row> {
  const stored = kindOf(shards)?.columns;
  const lacking = Object.entries(kind?.columns ?? {}).find(([name, type]) => stored?.[name] !== type);
  if (lacking)
    throw new UserError(
      `${shards.folder} has no column "${lacking[0]}" of ${lacking[1]}, which ${kind?.name} have. Convert the data again.`,
    );
  return rowsFrom({ shards, split, reader: readerOf(shards), change: (row) => row as Row });
}
