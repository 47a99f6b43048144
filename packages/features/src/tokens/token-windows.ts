// Windows of T + 1 tokens that start at 0, T, 2T, ... of each segment, so that an epoch predicts each token once.
// Documents fill them without padding.
import {
  type Dataset,
  defineDataset,
  fromPull,
  IGNORED_LABEL,
  randomFor,
  type RowGroup,
  type ShardSet,
  type Split,
  type TokenBatch,
  UserError,
} from '@millrace/core';
import { type Segment, sliceTokens, sum, TOKEN_COLUMN, tokensAbout } from '@millrace/core/internal';
import type { Observable } from 'rxjs';
import { type OrderOptions, rowBatches } from '../rows/row-batches.js';
import { denseBatchesPerEpoch } from '../rows/sized-rows.js';
import { keptBetween, leftOutOf } from '../trained/left-out.js';

/** Windows are read, and shuffled among other such blocks, in blocks of about this many tokens. */
export const BLOCK_TOKENS = 2 ** 17;
const SHUFFLED_TOKENS = 2 ** 22;

/** How a row group holds its windows: one starts every `step` numbers, and has `size` of them. */
interface Layout {
  readonly step: number;
  readonly size: number;
  partsOf(window: Int32Array): Pick<TokenBatch, 'inputs' | 'targets' | 'positions'>;
}

export interface TokenWindows {
  /** T */
  readonly length: number;
  /** How many there are. */
  readonly rows: number;
  /** How many tokens they score. */
  readonly targets: number;
  readonly layout: Layout;
  /** Each holds `rows` windows. Those of text overlap by a token. */
  readonly rowGroups: readonly { readonly rows: number; read(): Promise<Int32Array> }[];
  /** The segments that do not fill one window. */
  readonly tooShort: readonly { readonly source: string; readonly tokens: number }[];
}

export interface TokenBatchOptions extends OrderOptions {
  /** The most windows in a batch. The batches of an epoch differ by one at most. */
  readonly batchSize: number;
}

/** Reads any stretch of a split's tokens. Short stretches in a row share the decoding of their row group. */
export function readerOf(groups: readonly RowGroup[]): (from: number, count: number) => Promise<Int32Array> {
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
  if (tokensAbout(shards).conversations)
    throw new UserError(`${shards.folder} holds conversations, whose batches come from conversationDataset.`);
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
  const rows = sum(rowGroups.map((group) => group.rows));
  const layout: Layout = {
    step: length,
    size: length + 1,
    partsOf: (window) => ({ inputs: window.subarray(0, length), targets: window.subarray(1) }),
  };
  return { length, rows, targets: rows * length, layout, rowGroups, tooShort };
}

/**
 * The same windows of text, in which each `separator` opens a document. It is still the target of the token before it,
 * so a model learns to end a document, and no token has to predict another document's text.
 */
export function withDocuments(windows: TokenWindows, separator: number | undefined): TokenWindows {
  if (separator === undefined) return windows;
  function partsOf(window: Int32Array): ReturnType<Layout['partsOf']> {
    const positions = new Int32Array(windows.length);
    for (let i = 1; i < positions.length; i++)
      positions[i] = window[i] === separator ? 0 : positions[i - 1] + 1;
    return { ...windows.layout.partsOf(window), positions };
  }
  return { ...windows, layout: { ...windows.layout, partsOf } };
}

/** At most `most` of the windows: one from each of as many equal stretches, and the same ones every time. */
export function spreadWindows(windows: TokenWindows, most: number): Omit<TokenWindows, 'targets'> {
  const { rows, layout } = windows;
  if (rows <= most) return windows;
  const random = randomFor('spread windows');
  const startOf = (stretch: number): number => Math.floor((stretch * rows) / most);
  const rowGroups: TokenWindows['rowGroups'][number][] = [];
  let last: { index: number; tokens: Promise<Int32Array> } | undefined;
  for (let stretch = 0, block = 0, first = 0; stretch < most; stretch++) {
    const row = startOf(stretch) + random.below(startOf(stretch + 1) - startOf(stretch));
    while (row >= first + windows.rowGroups[block].rows) first += windows.rowGroups[block++].rows;
    const [index, from] = [block, (row - first) * layout.step];
    async function read(): Promise<Int32Array> {
      if (last?.index !== index) last = { index, tokens: windows.rowGroups[index].read() };
      return (await last.tokens).slice(from, from + layout.size);
    }
    rowGroups.push({ rows: 1, read });
  }
  return { ...windows, rows: most, rowGroups };
}

export function tokenBatches(
  windows: Omit<TokenWindows, 'targets'>,
  options: TokenBatchOptions,
): Observable<TokenBatch> {
  const batchCount = denseBatchesPerEpoch(windows, options.batchSize);
  const { length, layout } = windows;
  const reader = {
    columns: [],
    view: (tokens: Int32Array) => (row: number) =>
      layout.partsOf(tokens.subarray(row * layout.step, row * layout.step + layout.size)),
  };
  const order = { windowRows: Math.ceil(SHUFFLED_TOKENS / length), ...options };
  return fromPull(async function* () {
    for await (const { rows, next } of rowBatches(windows, batchCount, reader, order)) {
      const joined = (part: 'inputs' | 'targets' | 'positions'): Int32Array => {
        const all = new Int32Array(rows.length * length);
        rows.forEach((row, i) => all.set(row[part] as Int32Array, i * length));
        return all;
      };
      const [inputs, targets] = [joined('inputs'), joined('targets')];
      let samples = 0;
      for (let i = 0; i < targets.length; i++) if (targets[i] !== IGNORED_LABEL) samples++;
      const positions = rows[0].positions && { positions: joined('positions') };
      yield { windows: rows.length, inputs, targets, ...positions, samples, next };
    }
  });
}

export function windowDataset(
  shards: ShardSet,
  split: Split | 'all',
  windows: TokenWindows,
  batchSize: number,
): Dataset<TokenBatch> {
  return defineDataset({
    rows: windows.rows,
    batchesPerEpoch: denseBatchesPerEpoch(windows, batchSize),
    // The cursor counts windows, so windows of another length are other data.
    identity: { checksums: shards.split(split).checksums.map((checksum) => `${checksum}/${windows.length}`) },
    batches: (from, order) => tokenBatches(windows, { ...order, from, batchSize }),
    slice: sliceTokens,
  });
}

/** Batches of `batchSize` windows of `length` tokens. With `separator`, the id that opens a document, they have `positions`. */
export function tokenDataset(
  shards: ShardSet,
  split: Split | 'all',
  {
    batchSize,
    length,
    separator,
  }: { readonly batchSize: number; readonly length: number; readonly separator?: number },
): Dataset<TokenBatch> & Pick<TokenWindows, 'tooShort'> {
  const windows = withDocuments(tokenWindows(shards, split, length), separator);
  return { ...windowDataset(shards, split, windows, batchSize), tooShort: windows.tooShort };
}
