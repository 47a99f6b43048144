// Windows of T + 1 tokens that start at 0, T, 2T, ... of each segment, so that an epoch predicts each token once.
import {
  type Dataset,
  defineDataset,
  fromPull,
  randomFor,
  type RowGroup,
  type ShardSet,
  type Split,
  type TokenBatch,
} from '@millrace/core';
import { type Segment, sliceTokens, sum, TOKEN_COLUMN, tokensAbout } from '@millrace/core/internal';
import type { Observable } from 'rxjs';
import { type OrderOptions, rowBatches } from '../rows/row-batches.js';
import { denseBatchesPerEpoch } from '../rows/sized-rows.js';
import { keptBetween, leftOutOf } from '../trained/left-out.js';

/** Windows are read, and shuffled among other such blocks, in blocks of about this many tokens. */
const BLOCK_TOKENS = 2 ** 17;
const SHUFFLED_TOKENS = 2 ** 22;

export interface TokenWindows {
  /** T */
  readonly length: number;
  /** How many there are. */
  readonly rows: number;
  /** Each holds `rows` windows that overlap by a token. */
  readonly rowGroups: readonly { readonly rows: number; read(): Promise<Int32Array> }[];
  /** The segments that do not fill one window. */
  readonly tooShort: readonly { readonly source: string; readonly tokens: number }[];
}

export interface TokenBatchOptions extends OrderOptions {
  /** The most windows in a batch. The batches of an epoch differ by one at most. */
  readonly batchSize: number;
}

/** Reads any stretch of a split's tokens. Short stretches in a row share the decoding of their row group. */
function readerOf(groups: readonly RowGroup[]): (from: number, count: number) => Promise<Int32Array> {
  let last: { group: RowGroup; column: Int32Array } | undefined;
  return async (from, count) => {
    const tokens = new Int32Array(count);
    let start = 0;
    for (const group of groups) {
      const [first, end] = [Math.max(from, start), Math.min(from + count, start + group.rows)];
      if (first < end) {
        const column =
          last?.group === group
            ? last.column
            : ((await group.read([TOKEN_COLUMN])).getChild(TOKEN_COLUMN)?.toArray() as Int32Array);
        last = { group, column };
        tokens.set(column.subarray(first - start, end - start), first - from);
      }
      start += group.rows;
    }
    return tokens;
  };
}

function segmentsOf(shards: ShardSet, split: Split | 'all'): Segment[] {
  const segments: Segment[] = [];
  for (const segment of tokensAbout(shards).segments) {
    if (split === 'all' && segment.continues) segments[segments.length - 1].tokens += segment.tokens;
    else if (split === 'all' || split === segment.split) segments.push(segment);
  }
  return segments;
}

/** The windows of `length` tokens in a split, in their stored order, or the first `most` of them. */
export function tokenWindows(
  shards: ShardSet,
  split: Split | 'all',
  length: number,
  most = Infinity,
): TokenWindows {
  if (!Number.isInteger(length) || length < 1) throw new RangeError('A window needs a length of at least 1.');
  const [segments, read] = [segmentsOf(shards, split), readerOf(shards.split(split).rowGroups)];
  const blockRows = Math.ceil(BLOCK_TOKENS / length);
  const rowGroups: TokenWindows['rowGroups'][number][] = [];
  const keptIn = keptBetween(leftOutOf(shards.split(split)));
  let place = 0;
  for (const [start, end] of segments.flatMap(({ tokens }) => keptIn(place, (place += tokens)))) {
    const windows = Math.min(most, Math.floor((end - start - 1) / length));
    for (let first = 0; first < windows; first += blockRows) {
      const [from, rows] = [start + first * length, Math.min(blockRows, windows - first)];
      rowGroups.push({ rows, read: () => read(from, rows * length + 1) });
    }
    most -= windows;
  }
  const tooShort = segments.filter(({ tokens }) => tokens <= length);
  return { length, rows: sum(rowGroups.map(({ rows }) => rows)), rowGroups, tooShort };
}

/** At most `most` of the windows: one from each of as many equal stretches, and the same ones every time. */
export function spreadWindows(windows: TokenWindows, most: number): TokenWindows {
  const { rows, length } = windows;
  if (rows <= most) return windows;
  const random = randomFor('spread windows');
  const startOf = (stretch: number): number => Math.floor((stretch * rows) / most);
  const rowGroups: TokenWindows['rowGroups'][number][] = [];
  let last: { index: number; tokens: Promise<Int32Array> } | undefined;
  for (let stretch = 0, block = 0, first = 0; stretch < most; stretch++) {
    const row = startOf(stretch) + random.below(startOf(stretch + 1) - startOf(stretch));
    while (row >= first + windows.rowGroups[block].rows) first += windows.rowGroups[block++].rows;
    const [index, from] = [block, (row - first) * length];
    async function read(): Promise<Int32Array> {
      if (last?.index !== index) last = { index, tokens: windows.rowGroups[index].read() };
      return (await last.tokens).slice(from, from + length + 1);
    }
    rowGroups.push({ rows: 1, read });
  }
  return { ...windows, rows: most, rowGroups };
}

export function tokenBatches(windows: TokenWindows, options: TokenBatchOptions): Observable<TokenBatch> {
  const batchCount = denseBatchesPerEpoch(windows, options.batchSize);
  const { length } = windows;
  const reader = {
    columns: [],
    view: (tokens: Int32Array) => (row: number) => tokens.subarray(row * length, (row + 1) * length + 1),
  };
  const order = { windowRows: Math.ceil(SHUFFLED_TOKENS / length), ...options };
  return fromPull(async function* () {
    for await (const { rows, next } of rowBatches(windows, batchCount, reader, order)) {
      const samples = rows.length * length;
      const [inputs, targets] = [new Int32Array(samples), new Int32Array(samples)];
      rows.forEach((tokens, i) => {
        inputs.set(tokens.subarray(0, length), i * length);
        targets.set(tokens.subarray(1), i * length);
      });
      yield { windows: rows.length, inputs, targets, samples, next };
    }
  });
}

/** Batches of `batchSize` windows of `length` tokens. */
export function tokenDataset(
  shards: ShardSet,
  split: Split | 'all',
  { batchSize, length }: { readonly batchSize: number; readonly length: number },
): Dataset<TokenBatch> & Pick<TokenWindows, 'tooShort'> {
  const windows = tokenWindows(shards, split, length);
  const dataset = defineDataset({
    rows: windows.rows,
    batchesPerEpoch: denseBatchesPerEpoch(windows, batchSize),
    // The cursor counts windows, so windows of another length are other data.
    identity: { checksums: shards.split(split).checksums.map((checksum) => `${checksum}/${length}`) },
    batches: (from, order) => tokenBatches(windows, { ...order, from, batchSize }),
    slice: sliceTokens,
  });
  return { ...dataset, tooShort: windows.tooShort };
}
