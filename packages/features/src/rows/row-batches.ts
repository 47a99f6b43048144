// The data order, as a function of seed, epoch and position: row groups are shuffled, and then the rows inside
// a window of them. Only the current window and the next are in memory, and a cursor finds its own without reading.
import { type Cursor, type DataOrder, permutation, randomFor } from '@millrace/core';
import type { RecordBatch } from 'apache-arrow';
import { keptGroups } from '../trained/left-out.js';
import { type Group, type RowReader, WindowLoader } from './window-loader.js';

const DEFAULT_WINDOW_ROWS = 65_536;

export interface OrderOptions extends DataOrder {
  readonly from?: Cursor;
  /** The most rows that are shuffled together. Twice as many are held in memory. */
  readonly windowRows?: number;
}

/** A `ShardSplit` is one. */
interface Grouped<Content> {
  readonly rows: number;
  readonly rowGroups: readonly Group<Content>[];
}

export interface RowBatch<Row> {
  readonly rows: Row[];
  readonly start: Cursor;
  readonly next: Cursor;
}

interface Window<Content> {
  readonly index: number;
  readonly groups: Group<Content>[];
  readonly start: number;
  end: number;
}

function windowsOf<Content>(
  rowGroups: readonly Group<Content>[],
  epoch: number,
  { seed, windowRows }: OrderOptions,
): Window<Content>[] {
  const order =
    seed === undefined ? rowGroups.keys() : permutation(rowGroups.length, randomFor(seed, 'groups', epoch));
  const limit = seed === undefined ? 0 : (windowRows ?? DEFAULT_WINDOW_ROWS);
  const windows: Window<Content>[] = [];
  for (const index of order) {
    const group = rowGroups[index];
    const last = windows.at(-1);
    if (last && last.end - last.start + group.rows <= limit) {
      last.groups.push(group);
      last.end += group.rows;
    } else {
      const start = last?.end ?? 0;
      windows.push({ index: windows.length, groups: [group], start, end: start + group.rows });
    }
  }
  return windows;
}

export function requireBatchSize(batchSize: number): void {
  if (!(batchSize >= 1)) throw new RangeError('batchSize must be at least 1.');
}

/** Cuts each epoch into `batchCount` batches whose sizes differ by one row at most, so that none is a scrap. */
export async function* rowBatches<Row, Content = RecordBatch>(
  split: Grouped<Content>,
  batchCount: number,
  reader: RowReader<Row, Content>,
  options: OrderOptions,
): AsyncGenerator<RowBatch<Row>> {
  const { seed, epochs = 1 } = options;
  const [loader, rowGroups] = [new WindowLoader(reader), keptGroups(split)];
  const endOfBatchAt = (position: number): number =>
    Math.ceil(((Math.floor((position * batchCount) / split.rows) + 1) * split.rows) / batchCount);
  let start = options.from ?? { epoch: 0, position: 0 };
  if (start.position >= split.rows && start.position > 0)
    throw new RangeError('The cursor is past the end of the data.');
  try {
    while (split.rows > 0 && start.epoch < epochs) {
      const { epoch } = start;
      const windows = windowsOf(rowGroups, epoch, options);
      let rows: Row[] = [];
      for (const window of windows) {
        if (window.end <= start.position) continue;
        const rowAt = await loader.load(window.groups);
        const size = window.end - window.start;
        const order =
          seed === undefined ? undefined : permutation(size, randomFor(seed, 'rows', epoch, window.index));
        const nextGroups = (): Group<Content>[] =>
          windows.at(window.index + 1)?.groups ??
          (epoch + 1 < epochs ? windowsOf(rowGroups, epoch + 1, options)[0].groups : []);
        for (let position = start.position + rows.length; position < window.end;) {
          // A card soon uses up a window, but a validation takes only the first few batches of its one epoch.
          if (order && position >= window.start + size / (epochs > 1 ? 16 : 2)) loader.readAhead(nextGroups);
          const end = endOfBatchAt(start.position);
          for (; position < end && position < window.end; position++)
            rows.push(rowAt(order ? order[position - window.start] : position - window.start));
          if (position < end) break;
          const next = position < split.rows ? { epoch, position } : { epoch: epoch + 1, position: 0 };
          yield { rows, start, next };
          [rows, start] = [[], next];
        }
      }
    }
  } finally {
    loader.close();
  }
}
